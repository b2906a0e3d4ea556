"""What the data say about a small model's parameters: their covariance, and which of them they leave open."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fml.estimation.information import Metric, moments
from fml.estimation.pool import Pool

FLOPS = 3e10  # For the information. A small model gets the whole pool, and a large one a few draws a parameter.
MAX_GAP = 0.25  # In standard errors: the longest step that may remain.
MAX_RUNAWAY = 1e-6


@dataclass(frozen=True)
class Inference:
    covariance: Tensor
    """Of the estimates, with the Monte Carlo part. It means nothing along the `open_directions`."""
    monte_carlo: Tensor
    open_directions: Tensor
    """(parameters, directions), orthonormal once multiplied by `scales`."""
    scales: Tensor
    degrees_of_freedom: int
    effective_draws: float

    def errors(self, slopes: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The standard error and its Monte Carlo part, of each parameter or of each row of `slopes` times them."""
        if slopes is None:
            variances = self.covariance.diagonal(), self.monte_carlo.diagonal()
            exposure = (self.open_directions * self.scales.unsqueeze(-1)).norm(dim=1)
        else:
            variances = ((slopes @ self.covariance * slopes).sum(1), (slopes @ self.monte_carlo * slopes).sum(1))
            exposure = (slopes @ self.open_directions).norm(dim=1) / (slopes / self.scales).norm(dim=1)
        total, part = (variance.clamp_min(0).sqrt().masked_fill(exposure > 1e-3, math.inf) for variance in variances)
        return total, part


def infer(pool: Pool, log_weights: Tensor, effective: float) -> tuple[Inference | None, Metric]:
    """The inverse of the Fisher information, plus the pool's own error. None if this is no maximum."""
    problem, count, gap = pool.problem, len(pool.problem.rows), pool.gap(log_weights)
    share = effective / log_weights.numel()
    budget = math.ceil(max(FLOPS / problem.size**2, 5 * problem.size / share))
    budget = min(budget, math.ceil(max(20_000, 4 * count) / share))
    # Where the pool's error is slight, its usual approximation by the effective sample size saves half the work.
    found = moments(pool, log_weights.softmax(-1), budget, noise=effective < 10 * count or problem.size < 100)
    metric = Metric.of(found, problem.domain.dtype, gap)
    basis, rank = metric.basis, metric.basis.shape[1]
    if count * (gap @ basis).square().sum() > MAX_GAP**2 + 0.1 * count * rank / effective:
        return None, metric
    # The inverse of an estimated covariance is too large by this factor.
    inverse = basis @ basis.T * max(0.5, 1 - (rank + 1) / found.draws)
    monte_carlo = inverse / effective if found.noise is None else inverse @ found.noise @ inverse
    directions = torch.cat([metric.null, _runaway_directions(pool, basis)], 1) * metric.scales.unsqueeze(-1)
    directions = torch.linalg.qr(directions).Q / metric.scales.unsqueeze(-1)
    return Inference(inverse / count + monte_carlo, monte_carlo, directions, metric.scales, rank, effective), metric


def _runaway_directions(pool: Pool, basis: Tensor) -> Tensor:
    """Those in which the model varies and the data never do, as for a level that no row has. They have no maximum."""
    problem, rank = pool.problem, basis.shape[1]
    if pool.context is not None or len(problem.rows) < 2 * rank + 10:
        return basis[:, :0]
    everywhere = pool.typical.new_ones(1, len(problem.rows))
    for budget in sorted({min(len(problem.rows), 4 * rank + 1000), len(problem.rows)}):
        of_data = moments(replace(pool, rows=problem.rows, typical=everywhere), everywhere.double(), budget)
        relative = basis.T @ of_data.covariance @ basis
        if not torch.linalg.cholesky_ex(relative - MAX_RUNAWAY * torch.eye(rank).to(relative)).info:
            return basis[:, :0]
    values, vectors = torch.linalg.eigh(relative)
    return basis @ vectors[:, values < MAX_RUNAWAY]
