"""Transition kernels: moves that leave exp(-potential) as it is. Annealing and sampling take one as `kernel`."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from fml.domains.domain import Domain
from fml.energy.hamiltonian import adapted, evaluate, hamiltonian_step
from fml.energy.target import Target
from fml.randomness import normal, uniform

LEAPFROGS = 5
WALKS = 20


class Tuning(NamedTuple):
    """What a kernel may know of the target. It comes from a population, never from one chain's own past."""

    domain: Domain
    step_size: Tensor
    scale: Tensor
    """(axes, continuous axes): a Cholesky factor of their covariance, with zeros in the rows of discrete axes."""
    spread: Tensor
    """Each axis's standard deviation."""

    @classmethod
    def of(cls, domain: Domain, points: Tensor, step_size: Tensor) -> "Tuning":
        deviations, continuous = domain.deviations(points)[1], ~domain.mask("category", "count")
        moving = deviations[:, continuous]
        covariance = moving.T @ moving / len(points)
        variances = covariance.diagonal() + 1e-5 * points[0, continuous].square() + 1e-50
        scale = points.new_zeros(len(continuous), len(covariance))
        scale[continuous] = torch.linalg.cholesky(covariance + 1e-10 * variances.diag())
        return cls(domain, step_size, scale, deviations.square().mean(0).sqrt())


Kernel = Callable[[Callable[[Tensor], Tensor], Tensor, Tuning, Generator], tuple[Tensor, Tensor]]
"""(potential, points, tuning, rng) -> the moved points, and the step size to use next."""


def hamiltonian(
    potential: Callable[[Tensor], Tensor], points: Tensor, tuning: Tuning, rng: Generator
) -> tuple[Tensor, Tensor]:
    """Hamiltonian Monte Carlo on the continuous axes."""
    chains = evaluate(potential, points)
    chains, acceptance = hamiltonian_step(
        potential, chains, _jittered(tuning, points, rng), LEAPFROGS, tuning.scale, rng
    )
    return chains.points, adapted(tuning.step_size, acceptance, 0.7).clamp_max(0.6)


@torch.no_grad()
def random_walk(
    potential: Callable[[Tensor], Tensor], points: Tensor, tuning: Tuning, rng: Generator
) -> tuple[Tensor, Tensor]:
    """Metropolis steps on the continuous axes, for an energy that has no gradient."""
    potentials, acceptance = potential(points), points.new_zeros(())
    for _ in range(WALKS):
        noise = _jittered(tuning, points, rng) * normal(rng, len(points), tuning.scale.shape[1])
        candidates = points + noise.double() @ tuning.scale.T
        proposed = potential(candidates)
        accept = uniform(rng, len(points)).log() < potentials - proposed
        points, potentials = (
            torch.where(accept.unsqueeze(-1), candidates, points),
            torch.where(accept, proposed, potentials),
        )
        acceptance += accept.double().mean() / WALKS
    return points, adapted(tuning.step_size, acceptance, 0.3)


@torch.no_grad()
def gibbs(
    potential: Callable[[Tensor], Tensor], points: Tensor, tuning: Tuning, rng: Generator
) -> tuple[Tensor, Tensor]:
    """One sweep of the discrete axes. Each is redrawn between its value and one other: for a bit, exact Gibbs."""
    potentials, points = potential(points), points.clone()
    for index, axis in enumerate(tuning.domain.axes):
        if not axis.discrete:
            continue
        choice, threshold = uniform(rng, 2, len(points), dtype=torch.float64)
        old = points[:, index].clone()
        if axis.kind == "category":
            levels = axis.high - axis.low + 1
            new = axis.low + (old - axis.low + 1 + (choice * (levels - 1)).floor()).remainder(levels)
        else:
            jump = tuning.spread[index] * choice.logit()
            new = old + jump.trunc() + jump.sign()
            new = torch.where((new < axis.low) | (new > axis.high), old, new)
        points[:, index] = new
        proposed = potential(points)
        accept = threshold.logit() < potentials - proposed
        points[:, index], potentials = torch.where(accept, new, old), torch.where(accept, proposed, potentials)
    return points, tuning.step_size


def default_kernel(target: Target, points: Tensor) -> Kernel:
    """Gibbs for the discrete axes, then Hamiltonian moves for the rest, or a random walk if there is no gradient."""
    discrete = [axis.discrete for axis in target.domain.axes]
    if all(discrete):
        return gibbs
    continuous = hamiltonian if target.is_differentiable(points) else random_walk

    def both(
        potential: Callable[[Tensor], Tensor], points: Tensor, tuning: Tuning, rng: Generator
    ) -> tuple[Tensor, Tensor]:
        return continuous(potential, gibbs(potential, points, tuning, rng)[0], tuning, rng)

    return both if any(discrete) else continuous


def _jittered(tuning: Tuning, points: Tensor, rng: Generator) -> Tensor:
    """A random size for each chain avoids periodic orbits, and serves regions of different curvature."""
    return tuning.step_size * (0.5 - 1.5 * uniform(rng, len(points), 1).square()).exp()
