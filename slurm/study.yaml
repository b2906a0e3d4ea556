# What the Slurm profile runs unless --config says otherwise.
scale: paper
