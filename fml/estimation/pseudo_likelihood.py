"""The likelihood of each row's place along one line through it, which one-dimensional quadrature gives.

It is a second opinion on a nonlinear model's start. Unlike the variance of ψ + log q, it has no plateau where the
energy is much too flat.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Generator, Tensor

from fml.domains.domain import LINES
from fml.estimation.information import Metric, moments
from fml.estimation.pool import Pool
from fml.estimation.problem import Problem
from fml.estimation.steps import Limits, damped_step, step
from fml.proposals.base import take
from fml.proposals.learning import repeated
from fml.proposals.straightening import robust_scale
from fml.randomness import indices

NODES, REACH = 32, 3.55
"""The nodes are even in asinh(asinh(x)): fine among the data, and reaching 10^7 of their spreads."""
ROWS_PER_DIRECTION, MAX_ROUNDS = 32, 200
MAX_SPILL = 0.05


class PseudoLikelihood:
    def __init__(self, problem: Problem, rng: Generator) -> None:
        self.problem, (self.pool, self.directions) = problem, _grids(problem, rng)
        self.outermost = self.pool.log_probs < self.pool.log_probs.amax(-1, keepdim=True) - 14

    @property
    def noise(self) -> float:
        """How much of a gain in `loss` could be owed to fitting these few rows."""
        return (self.problem.size + 4) / len(self.pool.data)

    def loss(self) -> float:
        return self.pool.loss(self.pool.log_weights())

    def spills(self) -> bool:
        """Whether the model reaches far beyond the data along some direction."""
        spilled = self.pool.log_weights().softmax(-1).masked_fill(self.pool.typical, 0).sum(-1)
        return bool(spilled.view(-1, self.directions).mean(0).max() > MAX_SPILL)

    def maximise(self, keep_signs: bool = False) -> None:
        """By Fisher scoring. The loss is an average over the directions, so one direction's gain counts for `unit`."""
        problem, pool, unit = self.problem, self.pool, 1 / self.directions
        signs = problem.theta.sign() * keep_signs
        limits = Limits(math.inf, math.sqrt(0.01 * unit), 2)
        for _ in range(MAX_ROUNDS):
            log_weights = pool.log_weights()
            found, before = moments(pool, log_weights.softmax(-1), log_weights.numel()), pool.loss(log_weights)
            objective = partial(self._evaluate, self._escaped(log_weights) + 0.3, signs)
            result = step(problem, objective, Metric.of(found, problem.domain.dtype), limits)
            if before - result.value < 0.1 * unit:
                result = damped_step(problem, objective, found, None, limits)
            if not before - result.value > (1e-6 if self.spills() else 0.01 * unit):
                return

    def _escaped(self, log_weights: Tensor) -> float:
        return self.directions * float(log_weights.softmax(-1)[self.outermost].sum()) / len(log_weights)

    def _evaluate(self, allowed: float, signs: Tensor) -> tuple[float, Callable[[], Tensor]]:
        """Where the grid ends there is a plateau, so no step may send a direction's mass there."""
        log_weights = self.pool.log_weights()
        within = self._escaped(log_weights) <= allowed and bool((signs * self.problem.theta >= 0).all())
        return self.pool.loss(log_weights) if within else math.inf, partial(self.pool.gap, log_weights)


def _grids(problem: Problem, rng: Generator) -> tuple[Pool, int]:
    """Grids through rows of data, along each continuous axis and each principal direction; and how many those are."""
    lines, points = problem.domain.mask(*LINES), problem.anchors.points
    centre, spread = (part[:, 0] for part in robust_scale(points[:, lines].T))
    standard = (points[:, lines] - centre) / spread
    directions = torch.eye(len(centre)).to(points)
    if len(points) > 2 * len(centre) > 2:
        directions = torch.cat([directions, torch.linalg.eigh(standard.clamp(-10, 10).T.cov()).eigenvectors.T])
    middles, widths = robust_scale(directions @ standard.T)
    places = (directions @ standard.T - middles) / widths

    each = max(ROWS_PER_DIRECTION, math.ceil(max(1024, 8 * problem.size) / len(directions)))
    way = torch.arange(len(directions), device=points.device).repeat(each)
    chosen = indices(rng, len(points), len(way))
    own = places[way, chosen].unsqueeze(-1)
    nodes = (own.asinh().asinh() + REACH * (1 + 2 * torch.arange(NODES).to(own) / NODES)) % (2 * REACH) - REACH
    moved = points[chosen].repeat_interleave(NODES, 0)
    shifts = (nodes.sinh().sinh() - own).unsqueeze(-1) * (widths * directions * spread)[way].unsqueeze(1)
    moved[:, lines] += shifts.flatten(0, 1)

    rows, log_volumes = problem.domain.to_rows(moved)
    log_probs = -(nodes.cosh() * nodes.sinh().cosh()).log() - log_volumes.view_as(nodes)
    typical = nodes.sinh().sinh().abs() < 2 * places.abs().amax(1, keepdim=True)[way]
    context = take(problem.context, chosen)
    pool = Pool(problem, rows, repeated(context, NODES), log_probs, typical, problem.rows[chosen], context)
    return pool, len(directions)
