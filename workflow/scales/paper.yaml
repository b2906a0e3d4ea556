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
  toy:
    job_per: [dataset, seed]
    parameters: { steps: 5000, shorter_steps: [300, 1000, 2000], hais_chains: 3000 }
  toy-parameters: { seeds: 20, parameters: { steps: 3000 } }
  toy-bias: { job_per: [dataset, seed], parameters: { steps: 30000 } }
  toy-consistency: { job_per: [dataset], seeds: 20, parameters: { steps: 2000 } }
  toy-convergence: { job_per: [dataset], parameters: { marks: [10, 100, 1000, 10000, 100000] } }
  toy-samplers: { seeds: 5, parameters: { steps: 10000, particles: 1000 } }
  toy-dimension: { job_per: [dataset], seeds: 5, parameters: { steps: 3000 } }
  toy-cost: { seeds: 5, parameters: { steps: 1000 } }
  vae:
    datasets: [mnist, celeba]
    job_per: [dataset, method, seed]
    mem_mb: 16000
    runtime: 720
    parameters:
      architecture: paper
      steps: 100000
      learning_rate: 0.001
      test_images: 10000
      test_samples: 5000
      inception: true
  vae-ablation:
    job_per: [method, seed]
    seeds: 3
    runtime: 720
    parameters: { architecture: paper, steps: 20000, learning_rate: 0.001, test_images: 5000, test_samples: 1000 }
  text:
    datasets: [wmt, coco]
    job_per: [dataset, method, seed]
    seeds: 5
    mem_mb: 16000
    runtime: 720
    parameters:
      width: 512
      steps: 100000
      batch_size: 64
      learning_rate: 0.001
      samples: 4
      test_sentences: 10000
      test_samples: 500
      generated: 10000
