"""The Fenchel correction f in p = q exp(f) / Z: a bounded product of the proposal's members.

The proposal averages its members, so it keeps every member's mistakes. A product keeps only what they
agree on, but it is unnormalised. Its few coefficients are fitted by the Fenchel bound, on rows that no
member has seen.
"""

import math

import torch
from torch import Tensor, nn

from fml.density.tensors import TensorModule
from fml.fenchel import fenchel_bound, log_mean_exp
from fml.training import Update, cosine, train

FLOOR = 0.01
"""exp(f) lies in [FLOOR, 1]: it is the chance that a draw from the proposal is accepted."""
MIN_ACCEPTANCE = 0.3
VARIANCE_COST = 0.02  # In nats a row: uneven weights need more draws for log Z.
RIDGE = 2.0
VETO_LIMITS = (0.5, 0.02)
STEPS = 40


def agreement(networks: Tensor, mixture: Tensor, proposal: Tensor) -> Tensor:
    """Features (features, n) from the log densities of the network members, the mixture member and q.

    Each says how much of q's density the members support, with a limit on any one member's veto.
    """
    ratios, mixture_ratio = (
        (networks - proposal).clamp(-30, 10).exp(),
        (mixture - proposal).clamp(-30, 3).exp(),
    )
    return torch.stack(
        [
            feature
            for limit in VETO_LIMITS
            for feature in ((ratios + limit).log().mean(0), (mixture_ratio + limit).log())
        ]
        + [proposal]
    )


class Correction(TensorModule):
    """f = log(FLOOR + (1 - FLOOR) sigmoid(coefficients · standardised features + intercept))."""

    trainable = ("coefficients", "intercept")

    centre: Tensor
    spread: Tensor
    coefficients: Tensor
    intercept: Tensor

    def forward(self, features: Tensor) -> Tensor:
        return self.of_standard(self.standard(features))

    def standard(self, features: Tensor) -> Tensor:
        return ((features - self.centre) / self.spread).clamp_(-5, 5)

    def of_standard(self, standard: Tensor) -> Tensor:
        logits = (self.coefficients * standard).sum(0) + self.intercept
        return (FLOOR + (1 - FLOOR) * logits.sigmoid()).log()


def fit_correction(held_out: Tensor, draws: Tensor, observations: float) -> tuple[Correction, float]:
    """Also return the gain on the held-out rows, in nats a row.

    `held_out` is (features, n), and `draws` is (features, contexts, draws): proposal draws for the context
    of each held-out row, or for the one empty context of a plain density. Each context has its own dual b.
    """
    pooled = draws.flatten(1)
    correction = Correction(
        centre=pooled.mean(1, keepdim=True),
        spread=pooled.std(1, keepdim=True) + 0.02,
        coefficients=torch.zeros_like(pooled[:, :1]),
        intercept=pooled.new_zeros(()),
    )
    standard = correction.standard(torch.cat([held_out, pooled], 1))
    dual = nn.Parameter(draws.new_full(draws.shape[1:2], math.log(0.5)))

    def corrections() -> tuple[Tensor, Tensor]:
        on_data, on_draws = correction.of_standard(standard).split([held_out.shape[1], pooled.shape[1]])
        return on_data, on_draws.view(draws.shape[1:])

    def loss(step: int) -> Tensor:
        on_data, on_draws = corrections()
        variance, acceptance = torch.var_mean(on_draws.exp())
        penalty = (
            RIDGE / observations * correction.coefficients.square().sum()
            + VARIANCE_COST * variance / acceptance.square()
            + (1 - acceptance / MIN_ACCEPTANCE).relu().square()
            + 10 * (MIN_ACCEPTANCE / 1.5 / acceptance).log().relu().square()
        )
        return fenchel_bound(on_draws, dual).mean() - on_data.mean() + penalty

    optimizer = torch.optim.Adam([*correction.parameters(), dual], 0.2, betas=(0.7, 0.95), fused=True)
    train(correction, [Update(loss, optimizer)], STEPS, schedule=cosine, progress=False)
    correction.requires_grad_(False)
    on_data, on_draws = corrections()
    return correction, float(on_data.mean() - log_mean_exp(on_draws).mean())
