"""The UCI family: density estimators compared on real tables."""

UCI_TABLES = ("yeast", "wine-red", "wine-white", "htru2")

METHOD_NOTES = {
    "fml": "`FenchelDensity` with its defaults",
    "proposal": "the same model with no Fenchel correction",
    "fml-paper": "the paper's recipe: a ReLU potential of 3 × 64 units, with `gmm-paper` as proposal and base",
    "fml-bare": "the same with a wide Gaussian as its base, which is closer to the supplement's words",
    "nce": "the potential of `fml-paper`, trained by noise-contrastive estimation",
    "dde": "that potential, trained by dynamics dual embedding with a MAF dual",
    "kde": "SciPy's Gaussian KDE with its default bandwidth",
    "gmm": "scikit-learn's Gaussian mixture, with its size validated",
    "gmm-paper": "the paper's mixture of fixed size (50 components outside the demo), with its ridge validated",
    "maf": "the paper's flow in TensorFlow Probability: 4 bijectors of 2 × 256 units",
    "nsf": "zuko's neural spline flow: 4 transforms of 2 × 64 units",
}
