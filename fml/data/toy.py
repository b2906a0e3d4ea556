"""Five densities on the square [-5, 5]², each with its parametric energy, exact sampler and quadrature."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.distributions import Distribution, Independent, Uniform

HALF_WIDTH = 5.0
GRID_SIZE = 250
MAX_UNNORMALISED_DENSITY = 2.0  # Each is a sum of bumps of height 1, of which at most two overlap.


def _bump(distance: Tensor, width: Tensor) -> Tensor:
    """log g(d, s)."""
    return -(distance / width).square() / 2


def _log_sum(*terms: Tensor) -> Tensor:
    """Not `logaddexp`, whose second derivative, which score matching needs, overflows to NaN."""
    return torch.stack(terms).logsumexp(0)


def _banana(x1: Tensor, x2: Tensor, bend: Tensor, width: Tensor, length: Tensor, centre: Tensor) -> Tensor:
    return -_bump(x1 - (x2 / bend).square(), width) - _bump(x2 - centre, length)


def _kidney(x1: Tensor, x2: Tensor, radius: Tensor, width: Tensor, offset: Tensor, length: Tensor) -> Tensor:
    lobes = _log_sum(_bump(x1 - offset, length), _bump(x1 + offset, length))
    return -_bump(torch.hypot(x1, x2) - radius, width) - lobes


def _rings(x1: Tensor, x2: Tensor, inner: Tensor, middle: Tensor, outer: Tensor, width: Tensor) -> Tensor:
    radii = torch.stack([torch.zeros_like(inner), inner, middle, outer]).unsqueeze(-1)
    return -_bump(torch.hypot(x1, x2) - radii, width).logsumexp(0)


def _river(
    x1: Tensor, x2: Tensor, period: Tensor, width: Tensor, branch_width: Tensor, fork: Tensor, fork_length: Tensor
) -> Tensor:
    height = x2 - torch.sin(2 * math.pi * x1 / period)
    return -_log_sum(_bump(height, width), _bump(height + 3 * ((x1 - fork) / fork_length).sigmoid(), branch_width))


def _wave(x1: Tensor, x2: Tensor, period: Tensor, width: Tensor, dip: Tensor, dip_length: Tensor) -> Tensor:
    height = x2 - torch.sin(2 * math.pi * x1 / period)
    return -_log_sum(_bump(height, width), _bump(height + 3 * _bump(x1 - dip, dip_length).exp(), width))


def _branch(start: float, end: float) -> Callable[[Tensor, Tensor], Tensor]:
    """Between `start` and `end` the two branches are modes 1 and 2; before and after are modes 0 and 3."""

    def mode(x1: Tensor, x2: Tensor) -> Tensor:
        lower = x2 < torch.sin(math.pi * x1 / 2) - 0.9
        return torch.where(x1 < start, 0, torch.where(x1 > end, 3, 1 + lower))

    return mode


@dataclass(frozen=True)
class Target:
    formula: Callable[..., Tensor]
    parameters: dict[str, float]
    mode: Callable[[Tensor, Tensor], Tensor]

    @property
    def truth(self) -> Tensor:
        return torch.tensor(list(self.parameters.values()), dtype=torch.float64)

    def energy(self, rows: Tensor, parameters: Tensor | None = None) -> Tensor:
        return self.formula(*rows.unbind(-1), *(self.truth.to(rows) if parameters is None else parameters))

    def log_prob(self, rows: Tensor) -> Tensor:
        return -self.energy(rows) - quadrature_log_partition(self.energy)

    def sample(self, count: int, seed: int) -> Tensor:
        """By rejection from the uniform density. A larger count extends a smaller one's rows."""
        rng, kept = torch.Generator().manual_seed(seed), torch.empty(0, 2)
        while len(kept) < count:
            rows = HALF_WIDTH * (2 * torch.rand(65_536, 2, generator=rng) - 1)
            heights = MAX_UNNORMALISED_DENSITY * torch.rand(len(rows), generator=rng)
            kept = torch.cat([kept, rows[heights < (-self.energy(rows)).exp()]])
        return kept[:count]

    def kl_to(self, log_density: Tensor) -> float:
        """KL(target ‖ model), from the model's log density on `grid()`."""
        truth = self.log_prob(grid()).double()
        return float((truth.exp() * (truth - log_density.cpu())).sum() * cell_area())

    def mode_masses(self, rows: Tensor | None = None) -> Tensor:
        """The share of `rows` in each mode; without rows, the true masses."""
        modes = self.mode(*grid().T)
        if rows is None:
            return modes.bincount((-self.energy(grid())).softmax(0))
        return self.mode(*rows.cpu().T).bincount(minlength=int(modes.max()) + 1) / len(rows)


TARGETS = {
    "banana": Target(
        _banana, {"bend": 2, "width": 1, "length": math.sqrt(2), "centre": 0}, lambda x1, x2: (x2 > 0).long()
    ),
    "kidney": Target(_kidney, {"radius": 2, "width": 0.4, "offset": 2, "length": 0.6}, lambda x1, x2: (x1 > 0).long()),
    "rings": Target(
        _rings,
        {"inner": 1, "middle": 2, "outer": 3, "width": 0.2},
        lambda x1, x2: torch.hypot(x1, x2).round().clamp_max(3).long(),
    ),
    "river": Target(
        _river, {"period": 4, "width": 0.4, "branch_width": 0.35, "fork": 1, "fork_length": 0.3}, _branch(1, math.inf)
    ),
    "wave": Target(_wave, {"period": 4, "width": 0.35, "dip": 1, "dip_length": 0.6}, _branch(0.3, 1.7)),
}


class ParametricEnergy(nn.Module):
    """A target's formula with free parameters, started about 10% from the truth by the seed.

    A start further away would test escape from the period's local optima, and not the estimators.
    """

    def __init__(self, target: Target, seed: int) -> None:
        super().__init__()
        self.target = target
        signs = 2 * torch.randint(2, target.truth.shape, generator=torch.Generator().manual_seed(seed)) - 1
        self.offsets = nn.Parameter(0.1 * signs)

    def values(self) -> Tensor:
        """Positive parameters move on a log scale, and a location of zero on a linear one."""
        truth = self.target.truth.to(self.offsets)
        return torch.where(truth == 0, self.offsets, truth * self.offsets.exp())

    def forward(self, rows: Tensor) -> Tensor:
        return self.target.energy(rows, self.values())

    def distance(self, other: Tensor | None = None) -> float:
        """The root-mean-square difference from the true parameters, or from `other`."""
        reference = self.target.truth if other is None else other.detach().cpu()
        return float((self.values().detach().cpu() - reference).square().mean().sqrt())


def uniform_proposal(device: torch.device | None = None) -> Distribution:
    return Independent(Uniform(torch.full((2,), -HALF_WIDTH, device=device), HALF_WIDTH), 1)


@cache
def grid(size: int = GRID_SIZE) -> Tensor:
    """The midpoints of size² cells, with x1 varying slowest."""
    axis = (torch.arange(size) + 0.5) * (2 * HALF_WIDTH / size) - HALF_WIDTH
    return torch.cartesian_prod(axis, axis)


def cell_area(size: int = GRID_SIZE) -> float:
    return (2 * HALF_WIDTH / size) ** 2


def quadrature_log_partition(energy: Callable[[Tensor], Tensor], device: torch.device | None = None) -> float:
    with torch.no_grad():
        return float((-energy(grid().to(device))).double().flatten().logsumexp(0)) + math.log(cell_area())
