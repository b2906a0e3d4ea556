"""The Fisher information, as the weighted covariance of ∇ψ over a pool, and the coordinates that it makes round."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fml.estimation.pool import NEGLIGIBLE_WEIGHT, Pool
from fml.estimation.problem import NotConvergedError
from fml.proposals.base import chunks, take

JACOBIAN_CELLS = 2**21
ROUNDING = 100.0  # A variance below this many squared units of rounding is no variance.


@dataclass(frozen=True)
class Moments:
    covariance: Tensor
    squares: Tensor
    """The mean of each entry's square, which sets the size of its rounding error."""
    draws: float
    """How many independent draws the covariance is worth."""
    noise: Tensor | None
    """If asked for, the Monte Carlo covariance of the whole pool's weighted mean."""


def moments(pool: Pool, weights: Tensor, budget: int, noise: bool = False) -> Moments:
    """Of ∇ψ within groups, under `weights` shaped like the pool, from about `budget` of its draws."""
    problem, (groups, draws) = pool.problem, weights.shape
    block = max(2, JACOBIAN_CELLS // problem.size)
    if groups == 1:
        index = (weights[0] > NEGLIGIBLE_WEIGHT).nonzero()[:budget, 0].unsqueeze(0)
        pieces = [(slice(None), part) for part in chunks(index.shape[1], block)]
    else:
        index = torch.arange(groups * draws, device=weights.device).view(groups, draws)
        # Every context is seen, if by fewer draws, because one rare context can be all that informs a parameter.
        index = index[:, : max(2, budget // groups)]
        pieces = [(part, slice(None)) for part in chunks(groups, max(1, block // index.shape[1]))]
    chosen = weights.flatten()[index]
    chosen = (chosen / chosen.sum(-1, keepdim=True)).nan_to_num(0.0)
    # The covariance about a group's own mean is too small by this factor.
    freedom = (1 - chosen.square().sum(-1)).mean().clamp_min(1e-3)
    covariance, squares = weights.new_zeros(problem.size, problem.size), weights.new_zeros(problem.size)
    scatter, centre = torch.zeros_like(covariance) if noise else None, None
    first_moments = weights.new_zeros(2, problem.size)
    for piece in pieces:
        rows, shares = index[piece].flatten(), chosen[piece].unsqueeze(-1)
        gradients = problem.jacobian(pool.rows[rows], take(pool.context, rows)).view(*shares.shape[:2], -1)
        # Far from the data, a gradient may overflow through no fault of the energy's.
        overflowed = ~gradients.sum(-1, keepdim=True).isfinite() & ~pool.typical.flatten()[rows].view_as(shares)
        gradients = gradients.masked_fill_(overflowed | ~(shares > NEGLIGIBLE_WEIGHT), 0)
        squares += (shares.mT @ gradients.square()).sum((0, 1))
        if groups > 1 or centre is None:
            centre = shares.mT @ gradients / shares.sum(1, keepdim=True).clamp_min(1e-300)
        scaled, roots = (gradients - centre).mul_(shares.sqrt()).flatten(0, 1), shares.sqrt().flatten(0, 1)
        covariance.addmm_(scaled.T, scaled)
        first_moments += torch.cat([roots, roots**3], 1).T @ scaled
        if scatter is not None:
            scatter.addmm_(scaled.T, scaled * roots.square())
    if groups == 1:  # The first block's mean stood in for the true one.
        offset, weighted_offset = first_moments
        covariance -= offset.outer(offset)
        if scatter is not None:
            cross = offset.outer(weighted_offset)
            scatter += chosen.square().sum() * offset.outer(offset) - cross - cross.T
    if not covariance.isfinite().all():
        raise NotConvergedError("The energy's gradient in its parameters is not finite on rows like the data.")
    if scatter is not None:
        whole = (weights / weights.sum(-1, keepdim=True)).square().sum()
        scatter *= whole / chosen.square().sum() / freedom / groups**2
    effective = float((1 / chosen.square().sum(-1).clamp_min(1e-300)).clamp_max(draws).sub(1).sum())
    return Moments(covariance / (groups * freedom), squares / groups, effective, scatter)


@dataclass(frozen=True)
class Metric:
    """A step of `basis @ z` changes the energies by a standard deviation of ‖z‖. A step in `null` changes nothing."""

    basis: Tensor
    null: Tensor
    scales: Tensor
    """The root mean square of each parameter's ∇ψ. In these units the columns of `null` are orthonormal."""

    @classmethod
    def of(
        cls, found: Moments, dtype: torch.dtype, gap: Tensor | None = None, damping: Tensor | None = None
    ) -> "Metric":
        """A direction in which the data differ from the model, by `gap`, is never null, though no draw varies in it."""
        covariance, squares = found.covariance, found.squares
        if gap is not None:
            covariance, squares = covariance + 0.01 * gap.outer(gap), squares + 0.01 * gap.square()
        if damping is not None:
            covariance, squares = covariance + damping.diag(), squares + damping
        scales = torch.where(squares > 0, squares.sqrt(), 1.0)
        values, vectors = torch.linalg.eigh(covariance / scales.outer(scales))
        floor = max(ROUNDING * torch.finfo(dtype).eps ** 2, 1e-15 * math.sqrt(len(values)) * float(values[-1]))
        kept, vectors = values > floor, vectors / scales.unsqueeze(-1)
        return cls(vectors[:, kept] / values[kept].sqrt(), vectors[:, ~kept], scales)
