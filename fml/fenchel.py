"""The Fenchel bound on the logarithm of an expectation."""

import math

from torch import Tensor


def fenchel_bound(log_weights: Tensor, dual: Tensor) -> Tensor:
    """An upper bound on log E[w] that is linear in the expectation: u + E[w exp(-u)] - 1.

    It is tight at u = log E[w]. No logarithm surrounds the average, so a minibatch gives an unbiased
    estimate of the bound and of its gradient (Tao et al., 2019).

    Args:
        log_weights: log w for each draw, shaped (*, draws).
        dual: u, shaped (*): a scalar for a plain density, one value per context for a conditional one.
    """
    return dual + (log_weights - dual.unsqueeze(-1)).exp().mean(-1) - 1


def log_mean_exp(log_weights: Tensor) -> Tensor:
    """The log of the average weight over the last axis: the dual that is best for these draws."""
    return log_weights.logsumexp(-1) - math.log(log_weights.shape[-1])
