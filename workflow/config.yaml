# Defaults. scales/<scale>.yaml overrides them, and --configfile and --config override that.
# schemas/config.schema.yaml describes every key.
scale: demo
families: all
device: cpu

# Your own data joins the UCI, VAE and text families, as in `tables: {sales: data/sales.csv}`.
tables: {}
images: {}
corpora: {}

# What every experiment gets unless its block says otherwise.
job:
  seeds: 3
  one_seed: []
  job_per: [dataset, seed]
  cpu_only: []
  parameters: {}
  threads: 1
  mem_mb: 2000
  runtime: 60

# One block per notebook, at the laptop scale. The name before any hyphen is the family.
experiments:
  uci:
    datasets: [htru2, wine-white, wine-red, yeast]
    methods: [fml, proposal, fml-paper, fml-bare, nce, dde, kde, gmm, gmm-paper, maf, nsf]
    cpu_only: [kde, gmm, gmm-paper]
    parameters:
      prepared: data/prepared
      components: 50
      energy_steps: 10000
      patience: 15
      flow_epochs: 500
      importance_samples: 200000
      hais_chains: 500
      hais_steps: null

  toy:
    datasets: &targets [banana, kidney, rings, river, wave]
    methods: [fml, mc, nce, sm, cd, dde, kef, kde, flow, exact-mle]
    cpu_only: all
    job_per: [dataset]
    parameters: { sizes: [1000, 5000], steps: 900, shorter_steps: [150, 300, 500], hais_chains: 200 }
  toy-parameters:
    datasets: *targets
    methods: [fml, mc, nce, sm, cd, dde, exact-mle]
    cpu_only: all
    job_per: [dataset]
    seeds: 5
    parameters: { rows: 1000, steps: 400 }
  toy-bias:
    datasets: [banana, kidney]
    methods: [fml, mc]
    cpu_only: all
    job_per: []
    parameters: { draws: [1, 4, 16, 64], steps: 3000 }
  toy-consistency:
    datasets: *targets
    methods: [fml, exact-mle]
    cpu_only: all
    job_per: []
    seeds: 5
    parameters: { sizes: [100, 500, 2500, 12500], steps: 400 }
  toy-convergence:
    datasets: [banana, kidney]
    methods: [fml, fml-constant]
    cpu_only: all
    job_per: []
    parameters: { marks: [10, 30, 100, 300, 1000, 3000, 10000] }
  toy-samplers:
    datasets: *targets
    methods: [fml, amortised-svgd, svgd, exact]
    cpu_only: all
    job_per: [dataset]
    seeds: 2
    parameters: { steps: 2500, particles: 500 }
  toy-dimension:
    datasets: [proposal-x1.1, proposal-x1.5, proposal-x3]
    methods: [fml, nce, ssm]
    cpu_only: all
    job_per: []
    seeds: 2
    parameters: { columns: [2, 8, 24, 64], steps: 600 }
  toy-cost:
    datasets: [gaussian]
    methods: [fml, mc, nce, sm, ssm, cd, dde, kef, kde, flow]
    cpu_only: all
    job_per: []
    seeds: 2
    parameters: { columns: [2, 8, 32], steps: 100 }

  vae:
    datasets: [mnist]
    methods: [fml, fml-quick, vae, iwae, fml-paper]
    mem_mb: 4000
    parameters:
      prepared: data/prepared
      architecture: light
      steps: 5000
      learning_rate: 0.008
      test_images: 2000
      test_samples: 500
  vae-ablation:
    datasets: [mnist]
    methods: [fml, fml-mean, fml-network, iwae]
    seeds: 1
    parameters:
      prepared: data/prepared
      steps: 1500
      learning_rate: 0.008
      test_images: 500
      test_samples: 200
      sample_counts: [1, 2, 4]
      taus: [0.15, 0.45, 0.8]

  text:
    datasets: [wmt-10k, coco-10k]
    methods: [fml, vae, iwae, lstm]
    seeds: 1
    mem_mb: 4000
    parameters:
      prepared: data/prepared
      width: 128
      steps: 1500
      learning_rate: 0.005
      test_sentences: 500
      test_samples: 50
      generated: 500
