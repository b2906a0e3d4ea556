"""The search behind every checked log Z.

Sequential Monte Carlo finds the mass and a heavy-tailed proposal is fitted to it. Independent runs from wider starts
then look for mass that this proposal would miss, until one finds none. Only then are weights drawn.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.adaptive import UNSEEN_TOLERANCE, AdaptiveProposal, Pilot
from fml.energy.annealing import Annealer, Population
from fml.energy.kernels import Kernel, default_kernel
from fml.energy.probes import is_flat, probe_far_mass, refuse_flat
from fml.energy.sampler import Sampler
from fml.energy.target import Target
from fml.energy.weights import (
    NORMAL_95,
    LogPartition,
    PoorProposalError,
    effective_sample_size,
    normal_estimate,
    pooled,
    resample,
)
from fml.proposals.base import Proposal, chunks
from fml.proposals.diffuse import Diffuse

WIDENING, WIDTHS = 10.0, 4 * (3.0, 10.0, 30.0)
"""Of each further run's start, in spreads of the mass found so far."""
MAX_WIDENINGS = 4
MIN_SAMPLES, MAX_SAMPLES = 100_000, 1_000_000
WANTED_MARGIN = 0.007
TAIL_TOLERANCES = (0.0007, 0.0015, 0.02)
"""The mass that a heavy tail may hide at each attempt. While more learning may still remove it, hardly any."""


@dataclass(frozen=True)
class Budget:
    method: str = "auto"
    samples: int | None = None
    chains: int = 1000
    steps: int | None = None
    finer: tuple[float, int] | None = None
    """A margin to aim for beyond the usual one, and the most draws to spend on it."""

    def draws(self, effective_share: float) -> int:
        def needed(margin: float, most: int) -> float:
            return min((1 / max(effective_share, 1e-9) - 1) * (NORMAL_95 / margin) ** 2, most, MAX_SAMPLES)

        usual = max(MIN_SAMPLES, needed(WANTED_MARGIN, MAX_SAMPLES))
        return self.samples or math.ceil(max(usual, needed(*self.finer) if self.finer else 0))


class Normaliser:
    def __init__(self, target: Target, start: Proposal, kernel: Kernel | None, rng: Generator, bar: tqdm) -> None:
        self.target, self.start, self.rng, self.bar = target, start, rng, bar
        self.starting_points = start.sample(1024, rng)[0]
        self.annealer = Annealer(target, kernel or default_kernel(target, self.starting_points), rng, bar)

    def estimate(self, budget: Budget) -> tuple[LogPartition, Sampler]:
        """Half of the weights are drawn before the proposal has seen the last run, and half after.

        The upper limit allows for the little mass that this run could have overlooked.
        """
        if not self.target.domain.charted:
            return self.estimate_as_given(replace(budget, method="importance")), self.sampler_of(self.start)
        adaptive, last_run = self._settle()
        self._require_precision(adaptive.pilot)
        if budget.method != "hais" and adaptive.usable:
            for tolerance in TAIL_TOLERANCES:
                try:
                    first = self._half(adaptive, budget)
                    normal_estimate(first, "importance", 2 * tolerance)
                    adaptive.refine(last_run)
                    result = pooled([first, self._half(adaptive, budget)], "importance", tolerance)
                    return replace(result, upper=result.upper + UNSEEN_TOLERANCE), self.sampler_of(adaptive.proposal)
                except PoorProposalError:
                    if tolerance < TAIL_TOLERANCES[-1]:
                        adaptive.strengthen()
                    elif budget.method == "importance":
                        raise
        halves = [self.annealer.weigh(adaptive.proposal, math.ceil(budget.chains / 2), budget.steps)[1]]
        if adaptive.usable:
            adaptive.refine(last_run)
        else:
            adaptive.absorb(last_run)
        halves.append(self.annealer.weigh(adaptive.proposal, budget.chains // 2, budget.steps)[1])
        result = pooled(halves, "hais")
        if (highest := max(population.log_mass for population in adaptive.populations)) > result.upper + 5:
            raise PoorProposalError(
                f"Independent runs disagree on log Z, at {result.value:.2f} and {highest:.2f}: every proposal that "
                "was tried is too poor. Give a better one, or reparameterise the model."
            )
        return result, self.sampler_of(adaptive.proposal)

    def sampler(self) -> Sampler:
        return self.sampler_of(self._settle()[0].proposal if self.target.domain.charted else self.start)

    def estimate_as_given(self, budget: Budget) -> LogPartition:
        """From the start alone, with quick checks for an infinite Z and for mass that a wide draw can find."""
        if budget.method == "auto":
            try:
                return self.estimate_as_given(replace(budget, method="importance"))
            except PoorProposalError:
                return self.estimate_as_given(replace(budget, method="hais"))
        if budget.method == "hais":
            points, log_weights = self.annealer.weigh(self.start, budget.chains, budget.steps)
        else:
            points, log_weights = self.target.weigh(self.start, 16_384, self.rng)
        known = points[resample(log_weights, 1024, self.rng)] if log_weights.isfinite().any() else points
        if budget.method == "importance":
            share = effective_sample_size(log_weights) / len(log_weights)
            log_weights = self._weigh(self.start, budget.draws(share))
        result = normal_estimate(log_weights, budget.method)
        if self.target.domain.charted:
            self._refuse_missed_mass(known, result)
        return result

    def far_mass(self, known: Tensor, log_partition: float) -> list[Population]:
        return probe_far_mass(self.target, known, log_partition, self.rng, self._differentiable)

    def wider_run(self, known: Tensor, width: float) -> Population:
        return self.annealer.explore(Diffuse.around(self.target.domain, known, width))[0]

    @cached_property
    def _differentiable(self) -> bool:
        return self.target.is_differentiable(self.starting_points)

    def _settle(self) -> tuple[AdaptiveProposal, list[Population]]:
        """A proposal, and an independent run that it has not seen and that found nothing beyond its reach."""
        self.bar.set_description("log Z: searching")
        if self._differentiable and not self.target.domain.mask("count").any():
            self.far_mass(self.starting_points, -math.inf)  # The quickest way to learn that Z is infinite.
        *runs, run = self._widening_runs()
        adaptive, masses = (
            AdaptiveProposal(self.target, self.start, self.rng, self.bar),
            [each.log_mass for each in runs],
        )
        far = self.far_mass(runs[-1].points, max(masses))
        adaptive.absorb(runs)
        clean_runs_wanted = 1
        for width in WIDTHS:
            masses.append(run.log_mass)
            unseen = adaptive.unseen([run, *far])
            if max(unseen) < UNSEEN_TOLERANCE or (not adaptive.usable and run.log_mass < max(masses[:-1]) + 3):
                clean_runs_wanted -= 1
            else:
                # Where one run has missed modes, the next may well miss some too.
                clean_runs_wanted = 2
                probes = [probe for probe, mass in zip(far, unseen[1:], strict=True) if mass > UNSEEN_TOLERANCE]
                adaptive.absorb([run, *probes])
            if clean_runs_wanted == 0:
                self.bar.set_description("log Z: weighing")
                return adaptive, [run]
            far = self.far_mass(adaptive.anchors, max(adaptive.pilot.log_partition, *masses))
            run = self.wider_run(adaptive.anchors, width)
        raise PoorProposalError(
            f"Each wider search finds mass that the last one missed: log Z is {', '.join(f'{m:.1f}' for m in masses)} "
            "in turn. Either exp(-energy) is not integrable, or every proposal tried is too poor for its many modes."
        )

    def _widening_runs(self) -> list[Population]:
        """A run from the start, and then ever wider ones for as long as they find more mass."""
        try:
            runs = [self.annealer.explore(self.start)[0]]
        except PoorProposalError:
            runs = [self.wider_run(self.starting_points, WIDENING)]
        for _ in range(MAX_WIDENINGS):
            runs.append(self.wider_run(runs[-1].points, WIDENING))
            if all(is_flat(self.target, run.points) for run in runs[-2:]):
                refuse_flat()
            if runs[-1].log_mass < runs[-2].log_mass + 0.5:
                break
        return runs

    def _require_precision(self, pilot: Pilot) -> None:
        domain = self.target.domain
        on_edge = domain.on_edge(domain.to_rows(pilot.points)[0])
        if pilot.log_weights.softmax(0)[on_edge].sum() > UNSEEN_TOLERANCE / 3:
            raise PoorProposalError(
                f"Too much mass lies closer to an edge of the domain than {domain.dtype} can resolve. Use double "
                "precision, or a variable in which that edge is at zero."
            )

    def _half(self, adaptive: AdaptiveProposal, budget: Budget) -> Tensor:
        return self._weigh(adaptive.proposal, math.ceil(budget.draws(adaptive.pilot.share) / 2), adaptive)

    def _weigh(self, proposal: Proposal, count: int, adaptive: AdaptiveProposal | None = None) -> Tensor:
        parts = []
        for part in chunks(count, 32_768):
            points, log_weights = self.target.weigh(proposal, part.stop - part.start, self.rng)
            parts.append(log_weights)
            self.bar.update(len(points))
            if adaptive is not None:
                adaptive.note_heaviest(points, log_weights)
        return torch.cat(parts)

    def sampler_of(self, proposal: Proposal) -> Sampler:
        return Sampler(self.target, proposal, self.annealer.kernel)

    def _refuse_missed_mass(self, known: Tensor, estimate: LogPartition) -> None:
        """Weights say nothing about where the proposal never goes. Each wide draw's share is capped to steady them."""
        log_masses = [probe.log_mass for probe in self.far_mass(known, estimate.upper)]
        for width in (2.0, 10.0):
            wide = Diffuse.around(self.target.domain, self.starting_points, width)
            shares = ((self._weigh(wide, 8192) - estimate.upper).exp() / 8192).clamp_max(0.02)
            lowest = shares.sum() - 4 * math.sqrt(len(shares)) * shares.std()
            log_masses.append(estimate.upper + math.log(max(float(lowest), 1e-300)))
        if max(log_masses) > estimate.upper + (estimate.upper - estimate.lower):
            raise PoorProposalError(
                f"The proposal is too poor to estimate log Z: it gives {estimate.value:.2f}, but a wider search finds "
                f"mass worth at least {max(log_masses):.2f}. Leave adapt on, or use a proposal that covers every mode."
            )
