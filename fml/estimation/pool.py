"""A fixed set of a proposal's draws, on which the likelihood is a smooth function of the parameters."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Generator, Tensor

from fml.energy.weights import effective_sizes
from fml.estimation.problem import Problem
from fml.fenchel import log_mean_exp
from fml.proposals.base import Proposal, chunks, take
from fml.proposals.learning import repeated
from fml.randomness import shuffled

NEGLIGIBLE_WEIGHT = 1e-12


@dataclass(frozen=True)
class Pool:
    """Groups of draws. A plain model has one group, and a conditional one a group for each of some rows of data.

    There the row itself is the group's first draw. The loss is then a true likelihood, that of picking the row out of
    its group (McFadden, 1978), so it stays consistent however few the draws and however poor the proposal.
    """

    problem: Problem
    rows: Tensor
    context: Tensor | None
    log_probs: Tensor
    """Of the rows, (groups, draws)."""
    typical: Tensor
    data: Tensor
    data_context: Tensor | None

    @classmethod
    def draw(cls, problem: Problem, proposal: Proposal, size: int, rng: Generator, least_draws: int = 8) -> "Pool":
        """About `size` draws. A conditional pool leaves rows of data out if each would get under `least_draws`."""
        data, data_context, draws = problem.rows, problem.context, size
        if data_context is not None:
            draws = max(least_draws, math.ceil(size / len(data)))
            chosen = shuffled(rng, len(data))[: math.ceil(size / draws)]
            data, data_context = data[chosen], data_context[chosen]
        context, parts = repeated(data_context, draws), []
        for part in chunks(size if context is None else len(context), 32_768):
            points, log_probs = proposal.sample(part.stop - part.start, rng, take(context, part))
            rows, log_volumes = problem.domain.to_rows(points)
            parts.append((rows, log_probs - log_volumes, problem.typical(points)))
        rows, log_probs, typical = map(torch.cat, zip(*parts, strict=True))
        if data_context is not None:
            points = problem.domain.to_points(data)
            own = proposal.score(points, data_context) - problem.domain.to_rows(points)[1]
            rows[::draws], log_probs[::draws], typical[::draws] = data, own, True
        return cls(problem, rows, context, log_probs.view(-1, draws), typical.view(-1, draws), data, data_context)

    @torch.no_grad()
    def log_weights(self) -> Tensor:
        energies = self.problem.target.energies(self.rows, self.context).view_as(self.log_probs)
        return (-energies - self.log_probs).nan_to_num(-math.inf, -math.inf, -math.inf)

    @torch.no_grad()
    def loss(self, log_weights: Tensor) -> float:
        """The Fenchel bound with its dual solved exactly, which is Geyer's Monte Carlo likelihood."""
        return float(
            self.problem.target.energies(self.data, self.data_context).mean() + log_mean_exp(log_weights).mean()
        )

    def gap(self, log_weights: Tensor) -> Tensor:
        """The gradient of `loss`: the data's mean ∇ψ less the model's."""
        weights = log_weights.softmax(-1).flatten()
        weights = weights.masked_fill(~(weights > NEGLIGIBLE_WEIGHT), 0) / len(log_weights)
        problem = self.problem
        on_data = self._statistics if problem.is_linear else problem.mean_gradient(self.data, self.data_context)
        on_draws = problem.gradient(self.rows, self.context, weights)
        if not on_draws.isfinite().all():  # It overflowed far from the data.
            on_draws = problem.gradient(self.rows, self.context, weights * self.typical.flatten())
        return on_data - on_draws

    @cached_property
    def _statistics(self) -> Tensor:
        """A linear model's mean ∇ψ on the data, which is the same at every θ."""
        return self.problem.mean_gradient(self.data, self.data_context)


def effective_draws(log_weights: Tensor) -> float:
    """Of a whole pool. A conditional group's first draw tells nothing of the model's spread."""
    sizes, draws = effective_sizes(log_weights), log_weights.shape[1]
    return float(sizes.sum() if len(sizes) == 1 else (sizes - 1).clamp_min(0).sum() * draws / (draws - 1))
