"""One Hamiltonian Monte Carlo transition. With a single leapfrog step it is Metropolised Langevin."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Terms = Sequence[Callable[[Tensor], Tensor]]
"""Potentials whose weighted sum is sampled. Kept apart, they can be reweighted without new evaluations."""


class Chains(NamedTuple):
    rows: Tensor  # (chains, columns)
    potentials: Tensor  # (terms, chains)
    gradients: Tensor  # (terms, chains, columns)

    def select(self, index: Tensor) -> "Chains":
        return Chains(self.rows[index], self.potentials[:, index], self.gradients[:, index])


def evaluate(terms: Terms, rows: Tensor) -> Chains:
    with torch.enable_grad():
        leaves = [rows.detach().requires_grad_() for _ in terms]
        potentials = torch.stack([term(leaf) for term, leaf in zip(terms, leaves, strict=True)])
        if not potentials.requires_grad:
            raise ValueError("Hamiltonian sampling needs an energy that PyTorch can differentiate.")
        gradients = torch.autograd.grad(potentials.sum(), leaves, materialize_grads=True)
    # Any force keeps the chain exact, because the Metropolis test uses the potential itself.
    return Chains(rows, potentials.detach(), torch.stack(gradients).nan_to_num(0.0, 0.0, 0.0))


def hamiltonian_step(
    terms: Terms, weights: Tensor, chains: Chains, step_size: float, leapfrogs: int, scale: Tensor
) -> tuple[Chains, float]:
    """Move every chain under the potential `weights @ terms`; also return the share that accepted.

    `scale` is a Cholesky factor of the covariance that preconditions the moves.
    """

    def force(state: Chains) -> Tensor:
        return -(weights @ state.gradients.flatten(1)).view_as(state.rows) @ scale

    # A random size per chain avoids periodic orbits and serves regions of different curvature.
    size = step_size * (0.5 + torch.rand_like(chains.rows[:, :1]))
    initial = torch.randn_like(chains.rows)
    momentum, moved = initial + size / 2 * force(chains), chains
    for leapfrog in range(leapfrogs):
        moved = evaluate(terms, moved.rows + size * momentum @ scale.T)
        momentum = momentum + (size if leapfrog < leapfrogs - 1 else size / 2) * force(moved)
    gain = weights @ (chains.potentials - moved.potentials) + (initial.square() - momentum.square()).sum(-1) / 2
    accept = torch.rand_like(gain).log() < gain
    return Chains(
        torch.where(accept.unsqueeze(-1), moved.rows, chains.rows),
        torch.where(accept, moved.potentials, chains.potentials),
        torch.where(accept.unsqueeze(-1), moved.gradients, chains.gradients),
    ), float(accept.float().mean())


def adapted(step_size: float, acceptance: float, target: float = 0.7) -> float:
    return step_size * math.exp(acceptance - target)
