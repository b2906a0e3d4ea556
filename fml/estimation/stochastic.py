"""Running one of the stochastic objectives, and checking where it ended."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Generator, Tensor, nn
from tqdm import tqdm

from fml.energy.weights import MIN_EFFECTIVE_SAMPLES, PoorProposalError, effective_sizes
from fml.estimation.audit import hidden_mass
from fml.estimation.batches import Batch, Batches
from fml.estimation.objectives import Objective, OptimizerFactory
from fml.estimation.pool import Pool
from fml.estimation.problem import NotConvergedError, Problem
from fml.proposals.autoregressive import Autoregressive
from fml.proposals.base import Proposal
from fml.proposals.learning import approach
from fml.randomness import next_seed, seeded
from fml.runtime import evaluating
from fml.training import History, Schedule, train

CHECKING_DRAWS = 16_384
ADAPT_EVERY, ADAPTING_STEPS, ADAPTING_SPEED = 100, 20, 0.3
MAX_GAIN = 0.03  # In nats a row, that one more step may still promise.
MAX_DIRECTIONS = 16


@dataclass(frozen=True)
class Training:
    """The arguments of `fit_energy` that concern stochastic gradients."""

    steps: int
    batch_size: int
    draws: int
    learning_rate: float
    schedule: Schedule
    optimizer: OptimizerFactory
    patience: int | None
    checkpoint: str | os.PathLike[str] | None
    on_step: Callable[[int], None] | None
    progress: bool
    options: dict[str, Any]


def run_objective(
    kind: type[Objective],
    problem: Problem,
    proposal: Proposal,
    learner: Autoregressive | None,
    held_out: Problem | None,
    training: Training,
    identity: object,
    rng: Generator,
) -> tuple[History, float | None]:
    """Returns the history and the learned log Z. `learner`, a part of `proposal`, follows the model as it moves."""
    # Only the energy's own layers, such as dropout, and a dual's first weights need the global generators.
    with seeded(next_seed(rng), problem.domain.device):
        batches = Batches(problem, proposal, training.batch_size, training.draws, rng)
        objective = kind(problem, batches, rng, **training.options)

        def next_batch(step: int) -> Batch:
            if learner is not None and step > 0 and step % ADAPT_EVERY == 0:
                with evaluating(problem.energy):
                    approach(learner, problem.target.potential, problem.anchors, ADAPTING_STEPS, rng, ADAPTING_SPEED)
            return objective.next_batch(step)

        pool = None if held_out is None else Pool.draw(held_out, proposal, CHECKING_DRAWS, rng, least_draws=32)
        data = [problem.rows, problem.context, held_out and [held_out.rows, held_out.context]]
        history = train(
            nn.ModuleList([objective] if learner is None else [objective, learner]),
            objective.updates(training.optimizer, training.learning_rate),
            training.steps,
            next_batch=next_batch,
            schedule=training.schedule,
            # One fixed set of draws makes the checks comparable.
            validate=None if pool is None else lambda: pool.loss(pool.log_weights()),
            patience=training.patience,
            checkpoint=training.checkpoint,
            identity=[identity, data, problem.domain.layout, training.batch_size, training.draws, training.options],
            generators=[rng],
            on_step=training.on_step,
            progress=training.progress,
        )
    with evaluating(problem.energy):
        return history, objective.learned_log_partition


def require_converged(problem: Problem, proposal: Proposal, stopped_early: bool, rng: Generator, bar: tqdm) -> None:
    """Refuse an infinite Z, degenerate weights and, unless validation rows chose the stop, a gap in the gradient."""
    hidden_mass(problem, proposal, rng, bar, wide=False)
    first, second = (Pool.draw(problem, proposal, CHECKING_DRAWS, rng, least_draws=32) for _ in range(2))
    log_weights = second.log_weights()
    sizes = effective_sizes(log_weights)
    if sizes.median() < (MIN_EFFECTIVE_SAMPLES if problem.context is None else 2):
        raise PoorProposalError(
            f"The importance weights are degenerate: {log_weights.shape[1]:,} draws are worth {sizes.median():.1f}, so "
            "the proposal is too poor for this model. Lower the learning rate, leave adapt on, or bound the energy."
        )
    if not stopped_early and (gain := _promised_gain(first, second, log_weights)) > MAX_GAIN:
        raise NotConvergedError(
            f"A gap remains between the data's and the model's gradients: one more step would gain {gain:.2g} nats a "
            "row. Take more steps or another learning rate, or give validation rows to stop early on purpose."
        )


def _promised_gain(first: Pool, second: Pool, log_weights: Tensor) -> float:
    """Of a Newton step in the span of the gradient's blocks, which the first pool finds, less what noise promises."""
    problem, theta = first.problem, first.problem.theta
    gap, weights = first.gap(first.log_weights()), log_weights.softmax(-1).unsqueeze(-1)
    sizes = [value.numel() for value in problem.parameters.values()]
    blocks = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes)).to(gap.device) % MAX_DIRECTIONS

    def energies(direction: Tensor) -> Tensor:
        problem.theta = theta + direction
        on_data = problem.target.energies(second.data, second.data_context)
        return torch.cat([on_data, -second.log_weights().flatten()])

    changes = []
    for block in range(min(len(sizes), MAX_DIRECTIONS)):
        direction = gap * (blocks == block)
        direction *= 1e-3 * (theta[blocks == block].norm() + 0.1) / direction.norm().clamp_min(1e-300)
        changes.append((energies(direction) - energies(-direction)).nan_to_num(0.0, 0.0, 0.0))
    problem.theta = theta
    on_data, on_draws = torch.stack(changes, 1).split([len(second.data), log_weights.numel()])
    on_draws = on_draws.view(*log_weights.shape, -1)
    means = (weights * on_draws).sum(1, keepdim=True)
    spread = ((on_draws - means) * weights.sqrt()).flatten(0, 1).nan_to_num(0.0)
    slope, information = on_data.mean(0) - means.nanmean((0, 1)), spread.T @ spread / len(means)
    # A block that only shifts every energy alike changes nothing but their rounding.
    information += (1e-6 * on_data.square().mean(0) + 1e-3 * information.diagonal().max() + 1e-30).diag()
    noise = (
        3
        * len(slope)
        * (1 / float(effective_sizes(log_weights).sum()) + (len(second.data) < len(problem.rows)) / len(second.data))
    )
    return float(slope @ torch.linalg.solve(information, slope) - noise) / 2
