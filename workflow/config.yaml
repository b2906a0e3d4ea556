# Defaults. scales/<scale>.yaml overrides them, and --configfile and --config override that.
# schemas/config.schema.yaml describes every key.
scale: demo
families: all
device: cpu
jobs_per_gpu: 1
cluster: { partition: null, gpu_partition: null, gres: null, max_runtime: 1440 }

# Your own data joins the UCI, VAE and text families, as in `tables: {sales: data/sales.csv}`.
tables: {}
images: {}
corpora: {}

# Your own code, as `module:function` in this folder. docs/workflow.md says what each takes and returns.
estimators: {}
methods: {}
sections: {}

# What every experiment gets unless its block says otherwise.
job:
  methods: []
  seeds: 5
  seeds_of: {}
  one_seed: []
  job_per: [dataset, seed]
  cpu_only: []
  tune: {}
  tuned_on: {}
  trials: 10
  parameters: {}
  threads: 1
  mem_mb: 2000
  runtime: 60

# One block per notebook, at the laptop scale. The name before any hyphen is the family.
experiments:
  uci:
    datasets: [seaborn-diamonds, seaborn-mpg, adbench-smtp, htru2, wine-white, wine-red, yeast]
    methods: [fml, proposal, fml-paper, fml-bare, nce, dde, kde, gmm, gmm-paper, maf, nsf]
    parameters:
      components: 50
      energy_steps: 10000
      patience: 15
      flow_epochs: 500
      importance_samples: 200000
      hais_chains: 500
      hais_steps: null
    # So that no setting of any method has seen the first three.
    tuned_on: { seaborn-diamonds: htru2, adbench-smtp: htru2, seaborn-mpg: wine-red, wine-white: wine-red, yeast: wine-red }
    # The mixtures choose their size or ridge inside each fit, and FenchelDensity keeps its defaults.
    tune:
      fml-paper: &potential { learning_rate: [0.0003, 0.001, 0.00003] }
      fml-bare: *potential
      nce: *potential
      dde: { learning_rate: [0.001, 0.003, 0.0003] }
      maf: &flow { learning_rate: [0.002, 0.006, 0.0007] }
      nsf: *flow
      kde: &kernel { widening: [1, 0.5, 0.25] }

  toy:
    datasets: &targets [banana, kidney, rings, river, wave]
    methods: [fml, mc, nce, sm, cd, dde, kef, kde, flow, exact-mle]
    job_per: [dataset]
    parameters: { sizes: [1000], steps: 900, hais_chains: 200 }
    tune:
      fml: &network { learning_rate: [0.02, 0.007, 0.002] }
      mc: *network
      nce: *network
      cd: *network
      sm: *network
      exact-mle: *network
      dde: { learning_rate: [0.0004, 0.0012, 0.00013] }
      flow: *flow
      kde: *kernel
  toy-parameters:
    datasets: *targets
    methods: [fml, mc, nce, sm, cd, dde, exact-mle]
    job_per: [dataset]
    seeds: 10
    parameters: { rows: 1000, steps: 400 }
    tune: { fml: &rates { learning_rate: [0.01, 0.003, 0.03] }, mc: *rates, nce: *rates, sm: *rates, cd: *rates, dde: *rates }
  toy-bias:
    datasets: [banana, kidney]
    methods: [fml, mc]
    job_per: []
    parameters: { draws: [1, 4, 16, 64], steps: 3000 }
  toy-log-z:
    datasets: [banana, kidney]
    methods: [fml, mc, reverse]
    job_per: []
    parameters: { draws: [1, 4, 16, 64], steps: 20000 }
  toy-consistency:
    datasets: *targets
    methods: [fml, exact-mle]
    job_per: []
    parameters: { sizes: [100, 500, 2500, 12500], steps: 400 }
  toy-convergence:
    datasets: [banana, kidney]
    methods: [fml, fml-constant]
    job_per: []
    parameters: { marks: [10, 30, 100, 300, 1000, 3000, 10000] }
  toy-stationary:
    datasets: [banana, kidney]
    methods: [fml, fml-constant]
    job_per: []
    parameters: { marks: [100, 300, 1000, 3000, 10000] }
  toy-samplers:
    datasets: *targets
    methods: [fml, amortised-svgd, svgd, exact]
    job_per: [dataset]
    parameters: { steps: 2500, particles: 500 }
    tune:
      fml: { learning_rate: [0.002, 0.0007, 0.006] }
      amortised-svgd: { learning_rate: [0.006, 0.002, 0.018] }
      svgd: { learning_rate: [0.02, 0.006, 0.06] }
  toy-dimension:
    datasets: [proposal-x1.1, proposal-x1.5, proposal-x3]
    methods: [fml, nce, ssm]
    job_per: []
    parameters: { columns: [2, 8, 24, 64], steps: 600 }
  toy-cost:
    datasets: [gaussian]
    methods: [fml, mc, nce, sm, ssm, cd, dde, kef, kde, flow, vi, stein, gan]
    job_per: []
    parameters: { columns: [2, 8, 32], steps: 100 }

  energy:
    datasets: [ising-8, ising-12, potts-6, non-negative-20, von-mises-10, bingham-10]
    methods: [fml, pseudo-likelihood, sm, pcd, exact-mle]
    job_per: [dataset]
    tune: { sm: { edge: [1, 0.5, 2] }, pcd: { learning_rate: [0.06, 0.02, 0.2] } }
  energy-conditional:
    datasets: [regression]
    methods: [fml, mc]
    job_per: []
    parameters: { steps: 2000, draws: [1, 2, 4, 16] }
    tune: { fml: *rates, mc: *rates }
  energy-evidence:
    datasets: [funnel, scattered-modes, many-wells]
    methods: [fml, hais, importance, laplace]
    job_per: [dataset]

  table: { datasets: &mixed [seaborn-diamonds, seaborn-mpg, seaborn-tips], methods: [fml, cart], job_per: [dataset] }
  table-outliers:
    datasets: [adbench-aloi, adbench-campaign, adbench-musk, adbench-smtp, adbench-wpbc]
    methods: [fml, knn, iforest]
    job_per: [dataset]
  table-imputation: { datasets: *mixed, methods: [fml, missforest], job_per: [dataset] }
  table-regression:
    datasets: [seaborn-diamonds, seaborn-mpg, seaborn-tips, uci-naval]
    methods: [fml, boosted]
    job_per: [dataset]

  vae:
    datasets: [mnist]
    methods: [fml, fml-quick, vae, iwae, fml-paper, fml-regularised]
    mem_mb: 4000
    parameters: { architecture: light, steps: 12000, learning_rate: 0.008, test_images: 2000, test_samples: 500 }
    tune:
      fml: &warm_up { warm_share: [0.2, 0.5, 0.2], learning_rate: [0.008, 0.008, 0.004] }
      fml-quick: *warm_up
      vae: *warm_up
      iwae: *warm_up
      fml-paper: { learning_rate: [0.001, 0.0003, 0.0001] }
      fml-regularised: { learning_rate: [0.0003, 0.0001, 0.0001], regulariser: [0.0001, 0.001, 0.01] }
  vae-ablation:
    datasets: [mnist]
    methods: [fml, fml-mean, fml-network, iwae, fml-paper, fml-regularised, vae]
    parameters:
      steps: 1500
      learning_rate: 0.008
      test_images: 500
      test_samples: 200
      sample_counts: [1, 2, 4]
      taus: [0.15, 0.45, 0.8]
      lengths: [0.5, 1, 2]
    tune:
      fml-paper: &printed { learning_rate: [0.0003] }
      fml-regularised: { <<: *printed, regulariser: [0.0001] }
      vae: *printed

  text:
    datasets: [wmt-10k, coco-10k]
    methods: [fml, fml-paper, vae, iwae, lstm]
    mem_mb: 4000
    parameters: { width: 128, dropout: 0.25, steps: 3000, test_sentences: 500, test_samples: 50, generated: 500 }
    tune:
      fml: &auto_encoding { warm_share: [0.1, 0.45, 0.1], learning_rate: [0.012, 0.012, 0.006] }
      vae: *auto_encoding
      iwae: *auto_encoding
      fml-paper: { warm_share: [0.45], learning_rate: [0.003, 0.001, 0.0003] }
      lstm: { learning_rate: [0.012, 0.02, 0.006] }

  gan:
    datasets: [mnist, cifar10]
    methods: [fml, fml-paper, fml-density, mixture, dfm, gan]
    seeds_of: { cifar10: 3 }
    mem_mb: 3000
    parameters: &adversarial
      width: 16
      code: 16
      pretraining_steps: 800
      starting_steps: 8000
      steps: 1000
      learning_rate: 0.005
    tune:
      fml: { strength: [16, 4, 64] }
      fml-density: &weak { strength: [0.1, 0.03, 0.3] }
      mixture: *weak
      dfm: *weak
      fml-paper: &slower { rate_share: [0.3, 0.1, 0.03] }
      gan: *slower
  gan-strength:
    datasets: [mnist]
    methods: [fml-density, dfm]
    mem_mb: 3000
    parameters: { <<: *adversarial, starting_steps: 3000, steps: 500, strengths: [-1, 0, 0.3, 1, 3] }

  rl:
    datasets: [multigoal, reacher, hopper, walker2d, swimmer]
    methods: [fml, fml-value, svgd, sac, exact, random]
    seeds: 10
    seeds_of: { multigoal: 5, hopper: 3, walker2d: 3, swimmer: 3 }
    tuned_on: { walker2d: hopper, swimmer: hopper }
    parameters:
      settings:
        steps: 5000
        episodes: 10
        discount: 0.98
        learning_rate: 0.003
        policy_rate: 0.001
        critic_rate: 0.005
        decay: true
        batch_size: 64
        particles: 4
        hidden: [64, 64]
        critic_hidden: [64, 64]
        target_rate: 0.05
      tasks:
        multigoal: { steps: 3000, episodes: 200, reward_scale: 1, discount: 0.9, random_steps: 4000 }
        reacher: { steps: 10000, episodes: 30, reward_scale: 500, discount: 0.9 }
        hopper: { steps: 6000, reward_scale: 5 }
        walker2d: { reward_scale: 5 }
        swimmer: { episodes: 3, reward_scale: 100 }
    tune:
      fml: &policy { particles: [4, 32, 32], policy_rate: [0.001, 0.001, 0.0003] }
      fml-value: *policy
      svgd: *policy
      sac: { learning_rate: [0.003, 0.001, 0.0003] }

  stein-fit:
    datasets: [gmm-fit, gmm-fit-grid, gmm-fit-10d]
    methods: [nsvgd, plain, em, em-kmeans]
    job_per: []
    seeds: 100
  stein-vi:
    datasets: [gmm-vi, gmm-vi-3d, gmm-vi-20d, gmm-vi-far]
    methods: [nsvgd, nsvgd-paper, plain]
    job_per: []
    seeds: 10
    parameters: { alphas: [1, 5, 20, 80, 320] }
    # The automatic α is made for the means alone, and would send the scales away.
    tune: { nsvgd: &pace { learning_rate: [0.5, 0.2, 1] }, plain: *pace, nsvgd-paper: { alpha: [3, 1.5, 5] } }
  stein-clusters:
    datasets: [mnist]
    methods: [nsvgd, plain, nsvgd-paper, kmeans, graph-cut]
    seeds: 10
    parameters: { width: 12, pretraining_steps: 4000, steps: 4000 }
    tune:
      nsvgd: &repulsion { alpha: [0.1, 0.01, 1] }
      nsvgd-paper: *repulsion
      nsvgd-graph: *repulsion
      plain: &refinement { learning_rate: [0.015, 0.007, 0.03] }
      plain-graph: *refinement
  stein-anomalies:
    datasets: [kddcup]
    methods: [nsvgd, plain, nsvgd-16, plain-16, fml, iforest, iforest-raw]
    seeds: 30
    mem_mb: 3000
    parameters: { pretraining_steps: 4000, steps: 1500 }
    tune:
      nsvgd: { alpha: [0.03, 0.03, 0.3], min_scale: [0.02, 0.06, 0.02] }
      plain: &floor { min_scale: [0.02, 0.06, 0.007] }
      nsvgd-16: { alpha: [0.001, 0.0002, 0.005] }
      plain-16: *floor
      iforest: &forest { rows_a_tree: [256, 2048, 16384] }
      iforest-raw: *forest
  stein-proposal:
    datasets: [wine-red, yeast]
    methods: [nsvgd, plain, em-kmeans]
    job_per: []
    parameters: { components: 10, steps: 500 }
