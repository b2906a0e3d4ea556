"""The Stein family: nonlinear SVGD, each time beside the same code with its Stein step off."""

CONTROLLED = ("nsvgd", "plain")
OFFERED = {
    "stein-fit": (("gmm-fit", "gmm-fit-grid", "gmm-fit-10d"), (*CONTROLLED, "em", "em-kmeans")),
    "stein-vi": (("gmm-vi", "gmm-vi-3d", "gmm-vi-20d", "gmm-vi-far"), CONTROLLED),
    "stein-clusters": (("mnist", "digits"), (*CONTROLLED, "nsvgd-kmeans", "graph-cut", "kmeans")),
    "stein-anomalies": (("kddcup", "breast-cancer"), (*CONTROLLED, "fml", "iforest", "iforest-raw")),
    "stein-proposal": (("yeast", "wine-red", "wine-white", "htru2", "diabetes", "wine"), (*CONTROLLED, "em-kmeans")),
}
"""Each experiment's data sets and methods."""
