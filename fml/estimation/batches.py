"""Batches of data, with a proposal's draws beside them."""

import math
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from fml.estimation.problem import Problem
from fml.proposals.base import Proposal, take
from fml.proposals.learning import repeated
from fml.randomness import indices

STEPS_PER_REFILL = 10
"""Draws are made in bulk. This divides the steps between checks, so that a checkpoint has no draws to keep."""


class Batch(NamedTuple):
    step: int
    chosen: Tensor
    rows: Tensor
    context: Tensor | None
    draws: Tensor
    log_probs: Tensor
    """Of the draws, (groups, draws): one group, or with contexts one for each row. It is infinite for a void draw."""


class Batches:
    def __init__(self, problem: Problem, proposal: Proposal, batch_size: int, draws: int, rng: Generator) -> None:
        """`draws` is for each step, or with contexts for each row."""
        self.problem, self.proposal, self.draws, self.rng = problem, proposal, draws, rng
        self.batch_size = min(batch_size, len(problem.rows))
        self.waiting: list[Batch] = []

    def of_data(self, step: int) -> Batch:
        rows = self.problem.rows
        whole = self.batch_size == len(rows)
        index = torch.arange(len(rows), device=rows.device) if whole else indices(self.rng, len(rows), self.batch_size)
        return Batch(step, index, rows[index], take(self.problem.context, index), rows[:0], rows[:0])

    def with_draws(self, step: int) -> Batch:
        if not self.waiting:
            self.waiting = self._refill(step)[::-1]
        return self.waiting.pop()

    @torch.no_grad()
    def _refill(self, step: int) -> list[Batch]:
        problem, batches = self.problem, [self.of_data(step + ahead) for ahead in range(STEPS_PER_REFILL)]
        context = repeated(take(problem.context, torch.cat([batch.chosen for batch in batches])), self.draws)
        count = STEPS_PER_REFILL * self.draws if context is None else len(context)
        points, log_probs = self.proposal.sample(count, self.rng, context)
        rows, log_volumes = problem.domain.to_rows(points)
        log_probs = (log_probs - log_volumes).to(rows)
        # A far draw at which the energy overflows has no weight, but would make the whole gradient NaN.
        void = ~log_probs.isfinite()
        far = (~problem.typical(points)).nonzero()[:, 0]
        if len(far):
            void[far] |= problem.target.energies(rows[far], take(context, far)) > 1e15
        rows, log_probs = torch.where(void.unsqueeze(-1), problem.rows[0], rows), log_probs.masked_fill(void, math.inf)
        return [
            batch._replace(draws=draws, log_probs=logs.view(-1, self.draws))
            for batch, draws, logs in zip(batches, rows.chunk(len(batches)), log_probs.chunk(len(batches)), strict=True)
        ]
