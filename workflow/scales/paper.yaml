# The supplements' sizes, for a GPU cluster.
device: cuda

job:
  seeds: 5
  mem_mb: 8000
  runtime: 240

experiments:
  uci:
    tuned_on: { wine-white: wine-white, yeast: yeast }
    job_per: [dataset, method, seed]
    parameters:
      patience: null
      hais_chains: 3000
      hais_steps: 5000
  toy:
    job_per: [dataset, seed]
    parameters: { sizes: [1000, 5000], steps: 5000, hais_chains: 3000 }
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
    tune:
      fml: &slow { learning_rate: [0.001, 0.001, 0.0003] }
      fml-quick: *slow
      vae: *slow
      iwae: *slow
  vae-ablation:
    job_per: [method, seed]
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
      samples: 4
      test_sentences: 10000
      test_samples: 500
      generated: 10000
    tune:
      fml: *slow
      fml-paper: *slow
      vae: *slow
      iwae: *slow
      lstm: { learning_rate: [0.001, 0.003, 0.0003] }
  gan:
    seeds_of: { cifar10: 5 }
    runtime: 720
    mem_mb: 12000
    parameters:
      <<: &adversarial { width: 128, code: 64, pretraining_steps: 20000, learning_rate: 0.0002, starting_steps: 150000 }
      steps: 50000
      inception: true
      dino_images: 10000
      dino_side: 224
  gan-strength:
    runtime: 360
    mem_mb: 8000
    parameters: { <<: *adversarial, steps: 10000, strengths: [-1, -0.3, -0.1, 0, 0.1, 0.3, 1, 3] }
  rl:
    seeds_of: { multigoal: 10, hopper: 5, walker2d: 5, swimmer: 5 }
    tuned_on: { walker2d: walker2d, swimmer: swimmer }
    job_per: [dataset, method, seed]
    runtime: 720
    parameters:
      # Tables S8 to S10.
      settings:
        steps: 1000000
        discount: 0.99
        learning_rate: 0.0003
        policy_rate: 0.0003
        critic_rate: 0.0015
        decay: false
        batch_size: 128
        particles: 32
        hidden: [128, 128]
        critic_hidden: [128, 256]
        target_rate: 0.005
      tasks:
        multigoal: { steps: 100000, episodes: 1000, particles: 32 }
        reacher: { steps: 1000000, reward_scale: 10, discount: 0.99 }
        hopper: { steps: 1000000, reward_scale: 1 }
        walker2d: { reward_scale: 3 }
        swimmer: { episodes: 10, reward_scale: 100 }
    tune:
      fml: &policy { particles: [32], policy_rate: [0.0003] }
      fml-value: *policy
      svgd: *policy
      sac: { learning_rate: [0.0003] }
  stein-fit: { job_per: [dataset] }
  stein-vi: { seeds: 50, job_per: [dataset] }
  stein-clusters:
    methods: [nsvgd, plain, nsvgd-paper, nsvgd-graph, plain-graph, kmeans, graph-cut]
    parameters: { width: 50, pretraining_steps: 200000, steps: 30000 }
  stein-anomalies: { mem_mb: 8000, parameters: { pretraining_steps: 40000, steps: 15000 } }
  stein-proposal:
    datasets: [htru2, wine-white, wine-red, yeast]
    job_per: [dataset]
    parameters: { components: 50, steps: 10000 }
