"""The text family: sentence models with a latent code."""

CORPORA = ("wmt", "coco", "wmt-10k", "coco-10k", "pydoc")
METHODS = ("fml", "vae", "iwae", "fml-paper", "lstm")
