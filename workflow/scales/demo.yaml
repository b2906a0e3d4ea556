# No network, and minutes on two cores. It shows that everything runs; its numbers settle nothing.
job:
  seeds: 2
  job_per: [dataset]
  runtime: 20

experiments:
  uci:
    datasets: [diabetes, wine]
    parameters:
      components: 8
      energy_steps: 400
      flow_epochs: 20
      importance_samples: 50000
      hais_chains: 200
      hais_steps: 100
