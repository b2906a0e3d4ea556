# The supplements' sizes, for a GPU cluster.
device: cuda

job:
  seeds: 5
  mem_mb: 8000
  runtime: 240

experiments:
  uci:
    job_per: [dataset, method, seed]
    parameters:
      patience: null
      hais_chains: 3000
      hais_steps: 5000
