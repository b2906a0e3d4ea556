"""The VAE family: image models with a latent code."""

LABELLED_IMAGES = ("mnist", "digits")
"""Grey digits. They are binarised, and have a classifier to score samples with."""
METHODS = ("fml", "fml-quick", "vae", "iwae", "fml-paper")
ABLATED_METHODS = ("fml", "fml-mean", "fml-network", "iwae")
