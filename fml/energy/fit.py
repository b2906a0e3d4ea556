"""`fit_energy`: one call that fits an unnormalised model by any of the standard methods."""

import copy
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from fml.energy import objectives
from fml.energy.dual_embedding import DualEmbedding
from fml.energy.hais import annealed_samples
from fml.energy.partition import log_partition
from fml.energy.proposal import Proposal, ProposalStream, energies_of, log_weights_of
from fml.energy.weights import LogPartition, PoorProposalError
from fml.fenchel import log_mean_exp
from fml.runtime import Device, choose, keep_freed_memory, require_counts, resolve_device, seeded
from fml.training import History, Schedule, Update, adam, cosine, train

METHODS: dict[str, type[objectives.Objective]] = {
    "fml": objectives.FenchelMiniMax,
    "mc": objectives.NaiveMonteCarlo,
    "nce": objectives.NoiseContrastive,
    "sm": objectives.ScoreMatching,
    "ssm": objectives.SlicedScoreMatching,
    "cd": objectives.ContrastiveDivergence,
    "dde": DualEmbedding,
}
VALIDATION_DRAWS = 16_384


@dataclass(frozen=True)
class EnergyFit:
    """A fitted density. It holds its own copy of the energy, so later training cannot unnormalise it."""

    energy: nn.Module
    proposal: Proposal
    history: History
    learned_log_partition: float | None
    """The dual b of "fml" or the constant of "nce": a by-product of training, never used for scores."""
    seed: int

    @cached_property
    def log_partition(self) -> LogPartition:
        """log Z from draws that training never saw, estimated on first use."""
        return log_partition(self.energy, self.proposal.distribution, random_state=self.seed)

    def log_prob(self, rows: Any) -> Tensor:
        """The normalised log density of each row; -inf outside the proposal's support."""
        rows = self.proposal.as_rows(rows, "rows")
        energies = torch.cat([energies_of(self.energy, part) for part in rows.split(65_536)])
        return (-energies - self.log_partition.value).masked_fill(~self.proposal.contains(rows), -math.inf)

    def sample(self, count: int, random_state: int | None = None) -> Tensor:
        """Rows by sequential Monte Carlo from the proposal: close to independent and exact, but neither."""
        require_counts(count=count)
        with seeded(random_state):
            return annealed_samples(self.energy, self.proposal, count)


def fit_energy(
    energy: nn.Module,
    data: Any,
    proposal: Distribution,
    method: str = "fml",
    *,
    steps: int = 2000,
    batch_size: int = 256,
    proposal_samples: int = 1024,
    learning_rate: float = 0.01,
    schedule: Schedule = cosine,
    optimizer: Callable[..., torch.optim.Optimizer] | None = None,
    validation: Any = None,
    patience: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    on_step: Callable[[int], None] | None = None,
    device: Device | None = None,
    random_state: int | None = None,
    progress: bool = True,
    **options: Any,
) -> EnergyFit:
    """Fit p(x) = exp(-energy(x)) / Z to the rows of `data`, training `energy` in place.

    Args:
        energy: a module from (n, columns) rows to n energies.
        data: an array, DataFrame or tensor of rows.
        proposal: a torch distribution over rows that covers the data. Its support is the model's domain.
        method: "fml" (Fenchel mini-max), "mc" (naive Monte Carlo), "nce" (noise-contrastive estimation),
            "sm" or "ssm" (exact or sliced score matching), "cd" (contrastive divergence) or "dde"
            (dynamics dual embedding).
        proposal_samples: draws per step, for the methods that use them.
        optimizer: builds a torch optimizer from parameter groups; Adam by default.
        validation: held-out rows. The energy ends where their likelihood was best, and training stops
            after `patience` checks, 100 steps apart, that do not improve on it.
        checkpoint: a file to save to as training goes, and to resume from if it exists.
        on_step: called with the number of steps done.
        device: "cpu", "cuda" or "auto" moves the energy there; by default it stays where it is.
        options: `dual_warmup` for "fml"; `langevin_steps` for "cd".
    """
    objective_type = choose("method", method, METHODS)
    require_counts(steps=steps, batch_size=batch_size, proposal_samples=proposal_samples)
    if not isinstance(energy, nn.Module) or not any(p.requires_grad for p in energy.parameters()):
        raise TypeError("The energy must be a torch.nn.Module with parameters to train.")
    if not 0 < learning_rate < math.inf:
        raise ValueError(f"learning_rate must be positive; got {learning_rate!r}.")
    if patience is not None and validation is None:
        raise ValueError("patience needs validation rows to watch.")
    if device is not None:
        energy.to(resolve_device(device))
    keep_freed_memory()
    with seeded(random_state):
        source = Proposal(proposal, energy)
        rows = covered_rows(source, data, "data")
        objective = objective_type(energy, rows, ProposalStream(source, proposal_samples), batch_size, **options)
        make_optimizer = optimizer or adam
        update = Update(objective.loss, make_optimizer(objective.parameter_groups(learning_rate)))
        history = train(
            objective,
            [update, *objective.other_updates(learning_rate)],
            steps,
            schedule=schedule,
            validate=None if validation is None else _held_out_loss(energy, source, validation),
            patience=patience,
            checkpoint=checkpoint,
            on_step=on_step,
            progress=progress,
        )
        seed = int(torch.randint(2**31, ()))
    frozen = copy.deepcopy(energy).requires_grad_(False).eval()
    return EnergyFit(frozen, source, history, objective.learned_log_partition, seed)


def covered_rows(proposal: Proposal, values: Any, name: str) -> Tensor:
    rows = proposal.as_rows(values, name).detach()
    if len(outside := (~proposal.contains(rows)).nonzero()):
        raise PoorProposalError(
            f"{len(outside)} rows of {name} lie outside the proposal's support, first row {int(outside[0])}. "
            "Widen the proposal."
        )
    with torch.no_grad():
        typical = proposal.log_prob(rows[:: max(1, len(rows) // 4096)]).median()
    if typical < proposal.sample(4096)[1].min() - 10:
        raise PoorProposalError(
            f"The proposal's draws never come near most rows of {name}. Centre it on them and widen it."
        )
    return rows


def _held_out_loss(energy: nn.Module, proposal: Proposal, validation: Any) -> Callable[[], float]:
    """The negative log-likelihood, with log Z from one fixed set of draws so that checks are comparable."""
    rows, draws = covered_rows(proposal, validation, "validation"), proposal.sample(VALIDATION_DRAWS)
    return lambda: float(energies_of(energy, rows).mean() + log_mean_exp(log_weights_of(energy, *draws)))
