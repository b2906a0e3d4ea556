"""The VAE family: image models with a latent code."""

BINARISED_IMAGES = ("mnist", "digits")
METHODS = ("fml", "fml-quick", "vae", "iwae", "fml-paper")
ABLATED_METHODS = ("fml", "fml-mean", "fml-network", "iwae")
