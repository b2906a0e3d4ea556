# No network, and minutes on two cores. It shows that everything runs; its numbers settle nothing.
job:
  seeds: 2
  job_per: [dataset]
  trials: 1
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
  toy:
    datasets: [kidney, wave]
    seeds: 1
    job_per: []
    parameters: { sizes: [500], steps: 100, hais_chains: 100 }
  toy-parameters: { datasets: [kidney, wave], seeds: 1, job_per: [], parameters: { steps: 80 } }
  toy-bias: { datasets: [banana], seeds: 1, parameters: { draws: [1, 16], steps: 500 } }
  toy-consistency: { datasets: [kidney], seeds: 2, parameters: { sizes: [100, 2500], steps: 150 } }
  toy-convergence: { datasets: [kidney], seeds: 1, parameters: { marks: [10, 100, 1000] } }
  toy-samplers: { datasets: [kidney], seeds: 1, parameters: { steps: 300, particles: 200 } }
  toy-dimension: { datasets: [proposal-x3], seeds: 1, parameters: { columns: [2, 24], steps: 300 } }
  toy-cost: { seeds: 1, parameters: { columns: [2], steps: 20 } }
  toy-log-z: { datasets: [banana], seeds: 1, parameters: { draws: [1, 16], steps: 2000 } }
  toy-stationary: { datasets: [kidney], seeds: 1, parameters: { marks: [30, 100, 300] } }
  energy: { datasets: [ising-4, von-mises-10], seeds: 1, job_per: [] }
  energy-conditional: { seeds: 1, parameters: { steps: 400, draws: [1, 4] } }
  energy-evidence: { datasets: [funnel], methods: [fml, importance, laplace], seeds: 1 }
  table: { datasets: [diabetes] }
  table-outliers: { datasets: [breast-cancer], seeds: 1 }
  table-imputation: { datasets: [diabetes], seeds: 1 }
  table-regression: { datasets: [diabetes], seeds: 1 }
  vae:
    datasets: [digits]
    seeds: 1
    mem_mb: 2000
    parameters: { steps: 200, test_images: 100, test_samples: 100 }
  vae-ablation:
    seeds: 1
    datasets: [digits]
    parameters:
      steps: 60
      test_images: 100
      test_samples: 50
      sample_counts: [1, 2]
      taus: [0.1, 0.8]
      lengths: [0.5, 1]
  text:
    datasets: [pydoc]
    seeds: 1
    mem_mb: 2000
    parameters: { width: 64, steps: 100, test_samples: 20, generated: 100 }
  gan:
    datasets: [digits]
    seeds: 1
    mem_mb: 2000
    parameters: &adversarial { width: 8, code: 8, pretraining_steps: 100, starting_steps: 200, steps: 40 }
  gan-strength:
    seeds: 1
    datasets: [digits]
    methods: [fml-density]
    mem_mb: 2000
    parameters: { <<: *adversarial, strengths: [-1, 0, 1] }
  rl:
    datasets: [multigoal, reacher]
    seeds: 1
    parameters:
      tasks:
        multigoal: { steps: 400, episodes: 20, random_steps: 1000 }
        reacher: { steps: 200, episodes: 3, random_steps: 200 }
  stein-fit: { datasets: [gmm-fit], seeds: 2 }
  stein-vi: { datasets: [gmm-vi], seeds: 1, parameters: { alphas: [1] } }
  stein-clusters:
    datasets: [digits]
    methods: [nsvgd, plain, nsvgd-paper, nsvgd-graph, plain-graph, kmeans, graph-cut]
    seeds: 1
    parameters: { width: 8, pretraining_steps: 400, steps: 100 }
  stein-anomalies:
    datasets: [breast-cancer]
    seeds: 1
    mem_mb: 2000
    parameters: { pretraining_steps: 200, steps: 100 }
  stein-proposal: { datasets: [diabetes], seeds: 1, parameters: { components: 3, steps: 100 } }
