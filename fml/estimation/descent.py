"""L-BFGS inside a trust region, from a start where the Hessian is close to the identity."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

Objective = Callable[[Tensor], tuple[float, Callable[[], Tensor]]]
"""The value at a point, which is infinite outside the trust region, and a call that gives the gradient there."""

BACKTRACKS = 40
MEMORY = 30


class Descent(NamedTuple):
    position: Tensor
    value: float
    converged: bool


def descend(objective: Objective, start: Tensor, radius: float, tolerance: float, iterations: int) -> Descent:
    """Stop where the gradient's norm is below `tolerance`, or at `radius` from the start, or where no step gains."""
    position, (value, differentiate) = start, objective(start)
    gradient = differentiate()
    pairs: list[tuple[Tensor, Tensor]] = []
    for _ in range(iterations):
        if not gradient.norm() > tolerance:
            break
        step = -_inverse_hessian_times(gradient, pairs)
        if at_edge := bool((position + step - start).norm() > radius):
            step = step * _room(position - start, step, radius)
        for attempt in range(BACKTRACKS):
            new_value, differentiate = objective(position + step)
            if new_value <= value + 1e-4 * float(gradient @ step):
                break
            if math.isfinite(new_value) and float(step.norm()) < tolerance / 4:
                return Descent(position, value, False)
            step, at_edge = step * (0.4 if attempt < 5 else 0.05), False
        else:
            break
        new_gradient = differentiate()
        if not new_gradient.isfinite().all():
            break
        if step @ (new_gradient - gradient) > 1e-10 * step.norm() * (new_gradient - gradient).norm():
            pairs = [*pairs[-MEMORY:], (step, new_gradient - gradient)]
        position, value, gradient = position + step, new_value, new_gradient
        if at_edge:
            break
    return Descent(position, value, bool(gradient.norm() <= tolerance))


def _inverse_hessian_times(vector: Tensor, pairs: list[tuple[Tensor, Tensor]]) -> Tensor:
    """Nocedal's two loops."""
    factors = []
    for step, change in reversed(pairs):
        factors.append(step @ vector / (step @ change))
        vector = vector - factors[-1] * change
    for (step, change), factor in zip(pairs, reversed(factors), strict=True):
        vector = vector + (factor - change @ vector / (step @ change)) * step
    return vector


def _room(offset: Tensor, step: Tensor, radius: float) -> Tensor:
    """The share of the step that reaches the edge."""
    along, length = offset @ step, step @ step
    return (torch.sqrt(along**2 + length * (radius**2 - offset @ offset).clamp_min(0)) - along) / length
