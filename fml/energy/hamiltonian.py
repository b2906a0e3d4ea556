"""One Hamiltonian Monte Carlo transition. With a single leapfrog step it is Metropolised Langevin."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from fml.randomness import normal, uniform


class Chains(NamedTuple):
    points: Tensor
    potentials: Tensor
    gradients: Tensor


def evaluate(potential: Callable[[Tensor], Tensor], points: Tensor) -> Chains:
    with torch.enable_grad():
        leaf = points.detach().requires_grad_()
        potentials = potential(leaf)
        (gradients,) = torch.autograd.grad(potentials.sum(), leaf, materialize_grads=True)
    # Any force keeps the chain exact, because the Metropolis test uses the potential itself.
    return Chains(points, potentials.detach(), gradients.nan_to_num(0.0, 0.0, 0.0))


def hamiltonian_step(
    potential: Callable[[Tensor], Tensor],
    chains: Chains,
    step_size: Tensor,
    leapfrogs: int,
    scale: Tensor,
    rng: Generator,
) -> tuple[Chains, Tensor]:
    """Move every chain; also return the share that accepted.

    `scale` is (axes, moving axes): a factor of the covariance that preconditions the moves.
    """
    initial = normal(rng, len(chains.points), scale.shape[1]).to(scale)
    momentum, moved = initial - step_size / 2 * (chains.gradients @ scale), chains
    for leapfrog in range(leapfrogs):
        moved = evaluate(potential, (moved.points + (step_size * momentum) @ scale.T).clamp(-1e30, 1e30))
        momentum = momentum - (step_size if leapfrog < leapfrogs - 1 else step_size / 2) * (moved.gradients @ scale)
    gain = chains.potentials - moved.potentials + (initial.square() - momentum.square()).sum(-1) / 2
    accept = uniform(rng, len(gain)).log() < gain
    return Chains(
        torch.where(accept.unsqueeze(-1), moved.points, chains.points),
        torch.where(accept, moved.potentials, chains.potentials),
        torch.where(accept.unsqueeze(-1), moved.gradients, chains.gradients),
    ), accept.float().mean()


def adapted(step_size: Tensor, acceptance: Tensor, wanted: float) -> Tensor:
    return step_size * (2 * (acceptance - wanted)).exp()
