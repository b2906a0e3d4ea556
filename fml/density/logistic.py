"""The log density of a mixture of logistics, with its gradient written out: it is most of a fit's time."""

import math
from typing import Any

import torch
from torch import Tensor

NEGLIGIBLE = -40.0  # Relative log weights stop here, well before slow subnormal floats.
LOG2_E = math.log2(math.e)  # exp2 is several times faster than exp in some CPU builds.


def logistic_mixture_log_prob(
    logits: Tensor, means: Tensor, log_precisions: Tensor, targets: Tensor, log_slopes: Tensor
) -> Tensor:
    """log Σ softmax(logits) · Logistic(targets; means, precisions) · slopes, over views and components.

    The first three are (networks, views, components, n), and carry gradients. Each view is a different
    transform of the same cell: `targets` and `log_slopes` are (networks, views, 1, n).
    """
    return _LogisticMixture.apply(logits, means, log_precisions, targets, log_slopes)


class _LogisticMixture(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, means: Tensor, log_precisions: Tensor, targets: Tensor, log_slopes: Tensor
    ) -> Tensor:
        precisions = (log_precisions * LOG2_E).exp2_()
        residuals = (targets - means).mul_(precisions)
        distances = residuals.abs()
        # The standard logistic density is exp(-|t|) sigmoid(|t|)², and the second factor needs no log.
        posterior, posterior_shift = _shifted_exp((logits + log_precisions).add_(log_slopes).sub_(distances))
        sigmoids = distances.sigmoid_()
        posterior.mul_(sigmoids).mul_(sigmoids)
        prior, prior_shift = _shifted_exp(logits)
        evidence, total = posterior.sum((1, 2), keepdim=True), prior.sum((1, 2), keepdim=True)
        ctx.save_for_backward(precisions, residuals, sigmoids, posterior, evidence, prior, total)
        return (evidence / total).log_().add_(posterior_shift).sub_(prior_shift).flatten(0, 2)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        precisions, residuals, sigmoids, posterior, evidence, prior, total = ctx.saved_tensors
        gradient = upstream[0][:, None, None]
        responsibility = posterior * (gradient / evidence)
        pull = (sigmoids - 0.5).copysign_(residuals).mul_(responsibility).mul_(2)
        for_logits = torch.addcmul(responsibility, prior, gradient / total, value=-1)
        for_precisions = responsibility.addcmul_(pull, residuals, value=-1)
        return for_logits, pull.mul_(precisions), for_precisions, None, None


def _shifted_exp(values: Tensor) -> tuple[Tensor, Tensor]:
    shift = values.amax((1, 2), keepdim=True)
    return (values - shift).clamp_min_(NEGLIGIBLE).mul_(LOG2_E).exp2_(), shift
