# The real data sets on two cores. These are the sizes in ../config.yaml, so nothing is overridden.
{}
