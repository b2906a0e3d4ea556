"""The paper's protocol for fitting an energy, in which every method gets the same fixed proposal and start."""

from typing import Any

from torch import nn
from torch.distributions import Distribution

import fml
from fml.estimation.fitted import EnergyFit


def fit_as_published(energy: nn.Module, rows: Any, proposal: Distribution, method: str, **options: Any) -> EnergyFit:
    """FML descends its dual, and has neither a second-order finish nor a check of convergence."""
    method = "fml-paper" if method == "fml" else method
    return fml.fit_energy(energy, rows, proposal, method, adapt=False, progress=False, **options)
