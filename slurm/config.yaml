# snakemake --profile slurm all. docs/clusters.md shows how to add an account and a partition.
executor: slurm
jobs: 50
local-cores: 2
retries: 2
latency-wait: 60
# A file and not `config:`, which any --config on the command line would erase.
configfile: slurm/study.yaml
# The default, sacct, waits for ever on a cluster without accounting.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 8
