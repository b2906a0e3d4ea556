"""From a proposal q to the model, through q^(1-β) exp(-βψ).

Sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006) chooses each β and tunes the kernel as it goes. Annealed
importance sampling (Neal, 2001) follows such a plan unchanged, so that its chains are independent and their average
weight is an unbiased estimate of Z.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.kernels import Kernel, Tuning
from fml.energy.target import Target
from fml.energy.weights import PoorProposalError, effective_sample_size, resample
from fml.fenchel import log_mean_exp
from fml.proposals.base import Proposal

FIRST_DRAWS = 16_384
"""Draws are cheap beside moves, so the first stage resamples from many."""
KEPT_SHARE = 0.6  # The effective share of the particles that a stage leaves.
MAX_STAGES, MAX_MOVES, FINAL_STATES = 400, 8, 3
MAX_SWEEPS = 2  # For discrete axes alone, where one move evaluates the energy once for each.
MAX_STEPS = 5000


class Stage(NamedTuple):
    beta: float
    tuning: Tuning


class Population(NamedTuple):
    """Points that roughly follow the model, or a part of it, and a rough log of the mass that they stand for."""

    points: Tensor
    log_mass: float


@dataclass(frozen=True)
class Annealer:
    target: Target
    kernel: Kernel
    rng: Generator
    bar: tqdm

    def explore(self, start: Proposal, particles: int | None = None) -> tuple[Population, list[Stage]]:
        """One run of sequential Monte Carlo. Its points are the particles, and then their last few states."""
        axes = self.target.domain.axes
        particles = particles or (256 if all(axis.discrete for axis in axes) else max(512, 4 * len(axes)))
        points, ratios = self.target.weigh(start, max(FIRST_DRAWS, particles), self.rng)
        if (found := int(ratios.isfinite().sum())) < 8:
            raise PoorProposalError(
                f"The start is too poor to estimate log Z: the energy is finite at {found} of its {len(points):,} "
                "draws. Give the domain's true bounds, or a proposal that lies inside them."
            )
        stages: list[Stage] = []
        beta, log_mass, step_size = 0.0, 0.0, points.new_tensor(0.4)
        while beta < 1:
            rise = _next_rise(ratios, 1 - beta, KEPT_SHARE * min(int(ratios.isfinite().sum()), 4 * particles))
            log_mass += float(log_mean_exp(rise * ratios))
            if len(stages) == MAX_STAGES or not abs(log_mass) < 1e15:
                raise PoorProposalError(
                    f"Annealing stalled at β = {beta:.2g}: the start is too poor to estimate log Z, or exp(-energy) "
                    "is not integrable."
                )
            points = points[resample(rise * ratios, particles, self.rng)]
            beta = 1.0 if rise == 1 - beta else beta + rise
            points, tuning = self._mix(start, beta, points, step_size)
            stages.append(Stage(beta, tuning))
            step_size = tuning.step_size
            ratios = self.target.log_weights(points, start.score(points))
        states = [points]
        for _ in range(FINAL_STATES):
            states.append(self._mix(start, 1.0, states[-1], step_size)[0])
        return Population(torch.cat(states[::-1]), log_mass), stages

    def weigh(self, start: Proposal, chains: int, steps: int | None) -> tuple[Tensor, Tensor]:
        """Independent chains and their log weights. Without `steps`, those grow until the weights are fairly even."""
        stages = self.explore(start)[1]
        if steps is not None:
            return self._follow(start, stages, chains, steps)
        # With perfect mixing the log weights' variance is about stages² / (2 steps); aim well below 1.
        steps = min(MAX_STEPS, max(32, 3 * (len(stages) + 1) ** 2))
        while True:
            points, log_weights = self._follow(start, stages, chains, steps)
            if steps == MAX_STEPS or effective_sample_size(log_weights) > chains / 2:
                return points, log_weights
            steps = min(MAX_STEPS, 4 * steps)

    def move(self, start: Proposal, beta: float, points: Tensor, tuning: Tuning) -> tuple[Tensor, Tensor]:
        self.bar.update(len(points))
        return self.kernel(partial(self._potential, start, beta), points, tuning, self.rng)

    def _mix(self, start: Proposal, beta: float, points: Tensor, step_size: Tensor) -> tuple[Tensor, Tuning]:
        """Move until the particles are about half as far from where they were as independent ones would be."""
        tuning, before = Tuning.of(self.target.domain, points, step_size), points
        for _ in range(MAX_SWEEPS if tuning.scale.numel() == 0 else MAX_MOVES):
            points, step_size = self.move(start, beta, points, tuning)
            tuning = tuning._replace(step_size=step_size)
            jumps = ((points - before) / tuning.spread).square().clamp_max(9).mean(0).nan_to_num(2.0)
            if jumps.quantile(0.1) > 1:
                break
        return points, tuning

    def _potential(self, start: Proposal, beta: float, points: Tensor) -> Tensor:
        potentials = self.target.potential(points)
        return potentials if beta == 1 else beta * potentials - (1 - beta) * start.log_prob(points)

    def _follow(self, start: Proposal, stages: list[Stage], chains: int, steps: int) -> tuple[Tensor, Tensor]:
        ends = [0.0, *(stage.beta for stage in stages)]
        points, _ = start.sample(chains, self.rng)
        beta, log_weights = 0.0, points.new_zeros(chains)
        for step in range(1, steps + 1):
            position = step * len(stages) / steps
            index = math.ceil(position) - 1
            previous, beta = beta, ends[index] + (position - index) * (ends[index + 1] - ends[index])
            log_weights += (beta - previous) * self.target.log_weights(points, start.score(points))
            points, _ = self.move(start, beta, points, stages[index].tuning)
        return points, log_weights


def _next_rise(ratios: Tensor, room: float, wanted: float) -> float:
    """The largest rise in β, up to `room`, whose weights are worth `wanted` points. It can be of any magnitude."""
    low, high = math.log(room) - 100, math.log(room)
    if effective_sample_size(room * ratios) >= wanted:
        return room
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if effective_sample_size(math.exp(middle) * ratios) >= wanted else (low, middle)
    return math.exp(low)
