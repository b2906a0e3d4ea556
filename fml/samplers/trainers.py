"""Two ways to train a generator towards an energy that may depend on a context."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fml.fenchel import fenchel_bound
from fml.samplers.stein import with_stein_step
from fml.training import Update

TargetEnergy = Callable[[Tensor, Tensor], Tensor]
"""(rows (contexts, draws, columns), contexts (contexts, width)) -> energies (contexts, draws)."""


@dataclass(frozen=True)
class Generated:
    """A step's batch: the generator's rows, with their graph, and the energy that they should follow."""

    energy: TargetEnergy
    rows: Tensor
    contexts: Tensor


class ConditionalSampler(nn.Module, ABC):
    @abstractmethod
    def forward(self, contexts: Tensor, draws: int) -> Tensor:
        """Differentiable rows, (contexts, draws, columns)."""

    @abstractmethod
    def features(self, rows: Tensor, contexts: Tensor) -> Tensor:
        """What a network reads of each row: its columns, then its context."""

    @abstractmethod
    def proposal_log_prob(self, rows: Tensor, contexts: Tensor) -> Tensor:
        """The log density at `rows` of a proposal that covers them."""

    @abstractmethod
    def propose(self, contexts: Tensor, draws: int) -> Tensor:
        """That proposal's draws, (contexts, draws, columns)."""


class SteinTrainer(nn.Module):
    """Amortised SVGD: the generator follows the Stein direction of its own rows (Wang and Liu, 2016)."""

    def __init__(self, sampler: ConditionalSampler) -> None:
        super().__init__()
        self.sampler = sampler

    def other_updates(self, learning_rate: float) -> list[Update]:
        return []

    def loss(self, batch: Generated) -> Tensor:
        # The mean runs over the contexts too, so the entropy's weight shrinks by as much.
        return batch.energy(with_stein_step(batch.rows, 1 / len(batch.contexts)), batch.contexts).mean()


class FenchelTrainer(nn.Module):
    """Section J. A critic ψ is fitted by FML to the generator's own rows, and stands in for -log G.

    Descending E[ψ*(G) - ψ(G)] through the generator, with ψ held still, descends KL(G ‖ target).
    `critic` reads the sampler's features, and `dual` a zero followed by the context's.
    """

    def __init__(self, sampler: ConditionalSampler, critic: nn.Module, dual: nn.Module) -> None:
        super().__init__()
        self.sampler, self.critic, self.dual = sampler, critic, dual

    def other_updates(self, learning_rate: float) -> list[Update]:
        parameters = [*self.critic.parameters(), *self.dual.parameters()]
        return [Update(self.critic_loss, players_adam(parameters, learning_rate))]

    def loss(self, batch: Generated) -> Tensor:
        return -self.log_weights(batch.energy, batch.rows, batch.contexts).mean()

    def log_weights(self, energy: TargetEnergy, rows: Tensor, contexts: Tensor) -> Tensor:
        """log (target / G) up to a constant. The critic corrects the proposal: ψ = network - log q."""
        network = self.critic(self.sampler.features(rows, contexts))[..., 0]
        return network - self.sampler.proposal_log_prob(rows, contexts) - energy(rows, contexts)

    def critic_loss(self, batch: Generated) -> Tensor:
        rows, contexts = batch.rows.detach(), batch.contexts
        draws = self.sampler.propose(contexts, rows.shape[1])
        inputs = self.sampler.features(torch.cat([rows, draws], 1), contexts)
        on_rows, on_draws = self.critic(inputs)[..., 0].chunk(2, 1)
        dual = self.dual(nn.functional.pad(inputs[:, 0, rows.shape[-1] :], (1, 0)))[:, 0]
        return on_rows.mean() + fenchel_bound(-on_draws, dual).mean()


Trainer = FenchelTrainer | SteinTrainer


def players_adam(parameters: Iterable[nn.Parameter], learning_rate: float) -> torch.optim.Optimizer:
    """Little momentum, because each player's objective moves with the other."""
    return torch.optim.Adam(parameters, learning_rate, betas=(0.5, 0.99), fused=True)
