"""The HTML report, computed from results.csv and from the figures that the notebooks saved."""
