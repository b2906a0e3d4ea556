"""Latent-variable models for your own encoder and decoder, trained by Fenchel mini-max learning."""

from fml.latent.fitting import fit
from fml.latent.model import Diagnostics, LatentModel

__all__ = ["Diagnostics", "LatentModel", "fit"]
