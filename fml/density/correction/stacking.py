"""Fitting the product's few coefficients by the Fenchel bound, on rows that no member has seen."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from fml.density.arrays import Floats
from fml.density.correction.bounded import FLOOR, Product
from fml.fenchel import fenchel_bound, log_mean_exp
from fml.training import Update, cosine, train

VARIANCE_COST = 0.02  # In nats a row: uneven weights need more draws for log Z.
RIDGE = 2.0
STEPS = 40


def fit_product(held_out: Floats, draws: Floats, observations: float, least_acceptance: float) -> tuple[Product, float]:
    """Also return the gain on the held-out rows, in nats a row.

    `held_out` is their agreement, (features, n), and `draws` is (features, contexts, draws): that of the proposal's
    draws for each held-out row's context, or for the one empty context of a plain density. Each has its own dual b.
    """
    pooled = draws.reshape(len(draws), -1)
    product = Product(pooled.mean(1), pooled.std(1) + 0.02, np.zeros(len(draws)), 0.0)
    standard = torch.from_numpy(product.standardised(np.hstack([held_out, pooled]))).float()
    fitted = nn.ParameterList([standard.new_zeros(len(draws)), standard.new_zeros(())])
    coefficients, intercept = fitted
    dual = nn.Parameter(standard.new_full(draws.shape[1:2], math.log(0.5)))

    def corrections() -> tuple[Tensor, Tensor]:
        values = (FLOOR + (1 - FLOOR) * (coefficients @ standard + intercept).sigmoid()).log()
        return values[: held_out.shape[1]], values[held_out.shape[1] :].view(draws.shape[1:])

    def loss(step: int) -> Tensor:
        on_data, on_draws = corrections()
        variance, acceptance = torch.var_mean(on_draws.exp())
        penalty = (
            RIDGE / observations * coefficients.square().sum()
            + VARIANCE_COST * variance / acceptance.square()
            + 10 * (least_acceptance / acceptance).log().relu().square()
        )
        return fenchel_bound(on_draws, dual).mean() - on_data.mean() + penalty

    optimizer = torch.optim.Adam([*fitted, dual], 0.2, betas=(0.7, 0.95), fused=True)
    train(fitted, [Update(loss, optimizer)], STEPS, schedule=cosine, progress=False)
    fitted.requires_grad_(False)
    on_data, on_draws = corrections()
    product = replace(product, coefficients=coefficients.double().numpy(), intercept=float(intercept))
    return product, float(on_data.mean() - log_mean_exp(on_draws).mean())
