"""Hard integrals with known values: the customary tests of an estimator of log Z."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Integral:
    """∫ exp(-energy) over `columns` real columns. `width` is the deviation of the normal that a search starts from."""

    energy: Callable[[Tensor], Tensor]
    columns: int
    width: float
    log_partition: float


def funnel(columns: int = 10) -> Integral:
    """Neal (2003): the first column is N(0, 3²), and is the log variance of the others."""

    def energy(rows: Tensor) -> Tensor:
        log_variance, rest = rows[:, 0], rows[:, 1:]
        conditional = rest.square().sum(-1) * (-log_variance).exp() + (columns - 1) * log_variance
        return log_variance.square() / 18 + conditional / 2

    return Integral(energy, columns, 3.0, math.log(3) + columns * LOG_ROOT_2PI)


def scattered_means(modes: int = 40, columns: int = 2, reach: float = 40.0) -> Tensor:
    return reach * (2 * torch.rand(modes, columns, generator=torch.Generator().manual_seed(0)) - 1)


def scattered_modes(modes: int = 40, columns: int = 2, reach: float = 40.0) -> Integral:
    """Unit Gaussians of equal weight, whose means are uniform within ±`reach`."""
    means = scattered_means(modes, columns, reach)

    def energy(rows: Tensor) -> Tensor:
        return -(-(rows.unsqueeze(1) - means.to(rows)).square().sum(-1) / 2).logsumexp(1)

    return Integral(energy, columns, reach / 2, math.log(modes) + columns * LOG_ROOT_2PI)


def many_wells(pairs: int = 16) -> Integral:
    """Midgley et al. (2023): independent pairs of a tilted double well and a Gaussian, so 2^pairs modes."""

    def well(x: Tensor) -> Tensor:
        return x.square() * (x.square() - 6) - x / 2

    def energy(rows: Tensor) -> Tensor:
        return (well(rows[:, ::2]) + rows[:, 1::2].square() / 2).sum(-1)

    grid = torch.linspace(-5, 5, 10_001, dtype=torch.float64)
    one_well = float(torch.trapezoid((-well(grid)).exp(), grid).log())
    return Integral(energy, 2 * pairs, 3.0, pairs * (one_well + LOG_ROOT_2PI))


def signed_design(features: Tensor, labels: Tensor) -> Tensor:
    """Standardised features and an intercept, with each row negated if its boolean label is false."""
    standard = ((features - features.mean(0)) / features.std(0, correction=0)).nan_to_num(0.0)
    return torch.cat([torch.ones_like(standard[:, :1]), standard], 1) * torch.where(labels, 1, -1).unsqueeze(-1)


def logistic_regression(design: Tensor, log_evidence: float) -> Integral:
    """The evidence of a logistic regression on a `signed_design`, under a standard normal prior."""

    def energy(rows: Tensor) -> Tensor:
        return softplus(-rows @ design.to(rows).T).sum(-1) + (rows.square() / 2 + LOG_ROOT_2PI).sum(-1)

    return Integral(energy, design.shape[1], 3.0, log_evidence)
