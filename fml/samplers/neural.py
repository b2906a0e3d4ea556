"""A generator network trained to draw from an unnormalised target, optionally given a context."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from fml.energy.proposal import Proposal, energies_of
from fml.fenchel import fenchel_bound
from fml.networks import FourierNetwork, mlp
from fml.runtime import Device, choose, keep_freed_memory, require_counts, resolve_device, seeded
from fml.samplers.stein import following, stein_direction
from fml.training import Update, cosine, train

TargetEnergy = Callable[[Tensor, Tensor], Tensor]
"""(rows (contexts, draws, columns), contexts (contexts, width)) -> energies (contexts, draws)."""

HIDDEN = (64, 64, 64)
GENERATOR_FREQUENCY, CRITIC_FREQUENCY = 7.0, 10.0  # Of standardised rows, over √columns.
CONTEXT_SMOOTHNESS = 6.0  # The networks start this many times smoother in the context than in the rows.
ANNEALED_SHARE = 0.7
CONTEXTS_PER_STEP = 16
CRITIC_RATE_FACTOR = 5


class NeuralSampler(nn.Module):
    """Moves a draw from the proposal by a learned displacement, inside the proposal's support."""

    centre: Tensor
    spread: Tensor
    context_centre: Tensor
    context_spread: Tensor

    def __init__(self, proposal: Proposal, contexts: Tensor) -> None:
        super().__init__()
        self.proposal, self.onto_support = proposal, proposal.bijection()
        rows = proposal.sample(4096)[0]
        self.free_spread = self.onto_support.inv(rows).std(0)
        self.register_buffer("centre", rows.mean(0))
        self.register_buffer("spread", rows.std(0))
        self.register_buffer("context_centre", contexts.mean(0))
        self.register_buffer("context_spread", (contexts - contexts.mean(0)).square().mean(0).sqrt() + 1e-6)
        self.displacement = FourierNetwork(
            proposal.columns + contexts.shape[1], HIDDEN, GENERATOR_FREQUENCY / proposal.columns**0.5, proposal.columns
        ).to(rows)

    def forward(self, contexts: Tensor, draws: int) -> Tensor:
        """Differentiable rows, (contexts, draws, columns)."""
        start = self.proposal.sample(len(contexts) * draws)[0].view(len(contexts), draws, -1)
        moved = self.onto_support.inv(start) + self.free_spread * self.displacement(self.standard(start, contexts))
        return self.onto_support(moved)

    def standard(self, rows: Tensor, contexts: Tensor) -> Tensor:
        """Standardised rows beside their standardised contexts: what every network here reads."""
        contexts = ((contexts - self.context_centre) / (CONTEXT_SMOOTHNESS * self.context_spread)).unsqueeze(1)
        return torch.cat([(rows - self.centre) / self.spread, contexts.expand(-1, rows.shape[1], -1)], -1)

    def sample(self, count: int, context: Any = None, random_state: int | None = None) -> Tensor:
        """(count, columns) rows; or (contexts, count, columns) for a (contexts, width) table of contexts."""
        require_counts(count=count)
        contexts = torch.as_tensor([] if context is None else context).to(self.centre)
        if contexts.ndim not in (1, 2) or contexts.shape[-1] != len(self.context_centre):
            raise ValueError(
                f"This sampler takes contexts of width {len(self.context_centre)}; got {tuple(contexts.shape)}."
            )
        with torch.no_grad(), seeded(random_state):
            return self(contexts, count) if contexts.ndim == 2 else self(contexts.unsqueeze(0), count)[0]


class FenchelTrainer(nn.Module):
    """Section J. A critic ψ is fitted by FML to the generator's own rows, and stands in for -log G.

    Descending E[ψ*(G) - ψ(G)] through the generator, with ψ held still, descends KL(G ‖ target).
    """

    default_rate = 2e-3

    def __init__(self, sampler: NeuralSampler) -> None:
        super().__init__()
        self.sampler, self.columns = sampler, sampler.proposal.columns
        width = len(sampler.context_centre)
        self.critic = FourierNetwork(self.columns + width, HIDDEN, CRITIC_FREQUENCY / self.columns**0.5).to(
            sampler.centre
        )
        self.dual = mlp(1 + width, HIDDEN[:1], 1).to(sampler.centre)

    def other_updates(self, learning_rate: float) -> list[Update]:
        parameters = [*self.critic.parameters(), *self.dual.parameters()]
        return [Update(self.critic_loss, _adam(parameters, CRITIC_RATE_FACTOR * learning_rate))]

    def loss(self, energy: TargetEnergy, contexts: Tensor, draws: int) -> Tensor:
        rows = self.sampler(contexts, draws)
        self.batch = rows.detach(), contexts
        # The critic corrects the proposal: ψ = network - log q.
        own = self.critic(self.sampler.standard(rows, contexts))[..., 0] - self.sampler.proposal.log_prob(rows)
        return (energy(rows, contexts) - own).mean()

    def critic_loss(self, step: int) -> Tensor:
        rows, contexts = self.batch
        draws = self.sampler.proposal.sample(rows[..., 0].numel())[0].view_as(rows)
        inputs = self.sampler.standard(torch.cat([rows, draws], 1), contexts)
        on_rows, on_draws = self.critic(inputs)[..., 0].chunk(2, 1)
        dual = self.dual(nn.functional.pad(inputs[:, 0, self.columns :], (1, 0)))[:, 0]
        return on_rows.mean() + fenchel_bound(-on_draws, dual).mean()


class SteinTrainer(nn.Module):
    """Amortised SVGD: the generator follows the Stein direction of its own rows (Wang and Liu, 2016)."""

    default_rate = 6e-3

    def __init__(self, sampler: NeuralSampler) -> None:
        super().__init__()
        self.sampler = sampler

    def other_updates(self, learning_rate: float) -> list[Update]:
        return []

    def loss(self, energy: TargetEnergy, contexts: Tensor, draws: int) -> Tensor:
        rows = self.sampler(contexts, draws)
        energies = energy(rows, contexts)
        (gradients,) = torch.autograd.grad(-energies.sum() / draws, rows)
        return following(rows, stein_direction(rows, gradients)) / energies.numel() + energies.mean().detach()


TRAINERS: dict[str, type[FenchelTrainer | SteinTrainer]] = {"fml": FenchelTrainer, "svgd": SteinTrainer}


def fit_sampler(
    energy: Callable[..., Tensor],
    proposal: Distribution,
    method: str = "fml",
    *,
    contexts: Any = None,
    steps: int = 3000,
    batch_size: int = 512,
    learning_rate: float | None = None,
    device: Device | None = None,
    random_state: int | None = None,
    progress: bool = True,
) -> NeuralSampler:
    """Train a network whose rows follow exp(-energy) / Z, approximately, on the support of `proposal`.

    The target is annealed from the proposal over the first 70% of the steps, so that modes keep their mass.

    Args:
        energy: from (n, columns) rows to n energies; with `contexts`, from rows and (n, width) contexts.
        method: "fml", or "svgd" for amortised Stein variational gradient descent.
        contexts: a table of the contexts to train for. Each step takes some of its rows at random.
        device: where to train, which must be where `energy` accepts rows; by default, the proposal's.
    """
    trainer_type = choose("method", method, TRAINERS)
    learning_rate = learning_rate or trainer_type.default_rate
    require_counts(steps=steps)
    require_counts(2 * CONTEXTS_PER_STEP, batch_size=batch_size)
    keep_freed_memory()
    with seeded(random_state):
        source = Proposal(proposal, energy)
        if device is not None:
            source.device = resolve_device(device)
        table = torch.as_tensor([[]] if contexts is None else contexts).to(source.device, source.dtype)
        if table.ndim != 2 or len(table) == 0 or not table.isfinite().all():
            raise ValueError(f"contexts must be finite and shaped (rows, width); got {tuple(table.shape)}.")
        groups = 1 if contexts is None else CONTEXTS_PER_STEP
        sampler = NeuralSampler(source, table)
        trainer = trainer_type(sampler)

        def loss(step: int) -> Tensor:
            beta = inverse_temperature(step, steps)

            def annealed(rows: Tensor, batch: Tensor) -> Tensor:
                given = () if contexts is None else (batch.repeat_interleave(rows.shape[1], 0),)
                target = energies_of(lambda flat: energy(flat, *given), rows.flatten(0, 1)).view(rows.shape[:2])
                return beta * target - (1 - beta) * source.log_prob(rows)

            return trainer.loss(annealed, table[torch.randint(len(table), (groups,))], batch_size // groups)

        update = Update(loss, _adam(list(sampler.parameters()), learning_rate))
        train(trainer, [update, *trainer.other_updates(learning_rate)], steps, schedule=cosine, progress=progress)
    return sampler


def inverse_temperature(step: int, steps: int) -> float:
    return min(1.0, (step + 1) / (ANNEALED_SHARE * steps)) ** 2


def _adam(parameters: list[nn.Parameter], learning_rate: float) -> torch.optim.Optimizer:
    """Little momentum, because each player's objective moves with the other."""
    return torch.optim.Adam(parameters, learning_rate, betas=(0.5, 0.99), fused=True)
