# Defaults. scales/<scale>.yaml overrides them, and --configfile and --config override that.
# schemas/config.schema.yaml describes every key.
scale: demo
families: all
device: cpu

# Your own tables join the UCI comparison, as in `sales: data/sales.csv`.
tables: {}

# What every experiment gets unless its block says otherwise.
job:
  seeds: 3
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
