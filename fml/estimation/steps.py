"""One second-order step in the parameters, for any objective that is a function of the energies."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from torch import Tensor

from fml.estimation.descent import Descent, descend
from fml.estimation.information import Metric, Moments
from fml.estimation.problem import Problem

MAX_LEAP = 1.0
DAMPINGS = (100.0, 1.0, 1e-2, 1e-4, 1e-8, 0.0)

Evaluate = Callable[[], tuple[float, Callable[[], Tensor]]]
"""The objective at the present parameters, and a call that gives its gradient in them."""


class Limits(NamedTuple):
    radius: float
    tolerance: float
    iterations: int


def step(problem: Problem, evaluate: Evaluate, metric: Metric, limits: Limits) -> Descent:
    """Descend in the metric's coordinates, and leave the parameters where that ends."""
    theta = problem.theta
    found = descend(
        partial(_at, problem, evaluate, theta, metric.basis), theta.new_zeros(metric.basis.shape[1]), *limits
    )
    problem.theta = theta + metric.basis @ found.position
    return found


def damped_step(
    problem: Problem,
    evaluate: Evaluate,
    found: Moments,
    gap: Tensor | None,
    limits: Limits,
    dampings: Sequence[float] = DAMPINGS,
) -> Descent:
    """Levenberg and Marquardt's remedy for a nonlinear model, whose metric can call a huge step a small one.

    Each damping is lighter than the last, and is taken only if it gains clearly more.
    """
    theta, start = problem.theta, evaluate()[0]
    best: tuple[Descent, Tensor] | None = None
    for damping in dampings:
        metric = Metric.of(found, problem.domain.dtype, gap, damping / (1 + theta.abs()).square())
        result = step(problem, evaluate, metric, limits)
        if best is None or result.value < best[0].value - 0.1 * (start - best[0].value):
            best = result, problem.theta
        problem.theta = theta
    assert best is not None
    problem.theta = best[1]
    return best[0]


def _at(
    problem: Problem, evaluate: Evaluate, theta: Tensor, basis: Tensor, position: Tensor
) -> tuple[float, Callable[[], Tensor]]:
    change = basis @ position
    # A parameter that hardly matters now, such as a faint component's mean, must not be thrown to where it never will.
    if not problem.is_linear and (change.abs() > MAX_LEAP * (1 + theta.abs())).any():
        return math.inf, position.clone
    problem.theta = theta + change
    value, gradient = evaluate()
    return value if math.isfinite(value) else math.inf, lambda: gradient() @ basis
