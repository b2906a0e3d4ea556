# What a bare `snakemake` does. These keys override those of any --profile, so they must suit a cluster too.
cores: all
keep-going: true
rerun-incomplete: true
