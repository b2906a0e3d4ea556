"""Maximum likelihood for a small model, in rounds: draw a pool, take a second-order step on it, move the proposal.

A step changes the energies by about one standard deviation at most, so that the pool's weights still hold at its end.
"""

import math
from collections.abc import Callable
from functools import partial

from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.weights import PoorProposalError, effective_sizes, is_tame
from fml.estimation.adaptation import GOOD_SHARE, Adaptation
from fml.estimation.audit import hidden_mass
from fml.estimation.descent import Descent
from fml.estimation.inference import Inference, infer
from fml.estimation.information import Metric, moments
from fml.estimation.pool import Pool, effective_draws
from fml.estimation.problem import NotConvergedError, Problem
from fml.estimation.steps import Limits, damped_step, step
from fml.fenchel import log_mean_exp
from fml.proposals.base import Proposal
from fml.proposals.learning import Anchors

DRAWS_PER_ROW = 25
"""Effective draws in the last pool. The Monte Carlo error is then a fifth of a standard error."""
MIN_POOL, MIN_LAST_POOL, MAX_POOL, MAX_POOL_CELLS = 4096, 20_000, 2_000_000, 60_000_000
RADIUS, ITERATIONS = 1.0, 40
TOLERANCE = 0.05  # Of the step that remains, in standard errors.
MAX_ROUNDS, MAX_LEAKS, MAX_TAIL_CHECKS, MAX_CONTEXT_CHECKS = 60, 10, 6, 3
CHEAP_PARAMETERS = 300  # Up to here, a fresh metric costs less than the iterations that it saves.


class Newton:
    """`last_good` is the latest θ at which the weights could be trusted."""

    def __init__(self, problem: Problem, proposal: Proposal, metric: Metric | None, rng: Generator, bar: tqdm) -> None:
        self.problem, self.proposal, self.metric, self.rng, self.bar = problem, proposal, metric, rng, bar
        self.losses: list[float] = []
        self.last_good: Tensor | None = None
        self.dual = math.nan
        self.adaptation, self.tail_checks = Adaptation(problem, proposal, rng, bar), 0
        self.largest_pool = min(MAX_POOL, MAX_POOL_CELLS // problem.domain.columns)
        # Effective draws: those that a step needs, and those that the last one should have.
        self.enough = max(200, 4 * problem.size)
        self.wanted = max(MIN_LAST_POOL, DRAWS_PER_ROW * len(problem.rows), 16 * problem.size)

    def solve(self) -> Inference:
        last, share, leaks = False, 1.0, 0
        for number in range(MAX_ROUNDS):
            self.bar.set_description(f"Fitting: round {number + 1}")
            pool = self._draw(last, share)
            log_weights, inside = pool.log_weights(), False
            # Degenerate weights give no step, unless the model leaks mass far out, which a step may mend.
            leaking = self._leaks(pool, log_weights)
            if stepped := leaking or effective_draws(log_weights) >= self.enough:
                inside = float(self._step(pool, log_weights).position.norm()) < 0.99 * RADIUS
                log_weights = pool.log_weights()
            effective = effective_draws(log_weights)
            healthy = effective >= self.enough
            if healthy:
                self.last_good = self.problem.theta
            if last and inside and healthy and (inference := self._conclude(pool, log_weights)):
                return inference
            if not stepped and self.adaptation.stalled and log_weights.numel() >= self.largest_pool:
                break
            leaks += leaking
            if leaking and leaks % MAX_LEAKS == 0:
                self._require_integrable()
            if healthy or not self._leaks(pool, log_weights) or leaks >= MAX_LEAKS:
                share = self._adapt(log_weights, thoroughly=not stepped or inside)
            last = inside and healthy and (share >= GOOD_SHARE or self.adaptation.stalled)
        self._require_integrable()
        raise self._gap_error(pool, log_weights) if healthy else self._degeneracy_error(log_weights)

    def _adapt(self, log_weights: Tensor, thoroughly: bool) -> float:
        """Returns the effective share to expect of the next pool. A stalled proposal rests, if a large pool will do."""
        share = effective_draws(log_weights) / log_weights.numel()
        rests = self.adaptation.stalled and thoroughly and share * self.largest_pool > 4 * self.enough
        return share if share >= GOOD_SHARE or rests else self.adaptation.follow(log_weights, thoroughly)

    def _leaks(self, pool: Pool, log_weights: Tensor) -> bool:
        far = log_weights.softmax(-1).masked_fill(pool.typical, 0).sum()
        return bool(far > len(log_weights) / 2) and effective_draws(log_weights) < self.enough

    def _draw(self, last: bool, share: float) -> Pool:
        wanted = self.wanted if last else max(MIN_POOL, 8 * self.problem.size)
        size = min(self.largest_pool, math.ceil(wanted / max(share if last or self.adaptation.stalled else 0.5, 1e-6)))
        if last and self.problem.context is not None:
            size = max(size, 8 * len(self.problem.rows))
        self.bar.update(size)
        return Pool.draw(self.problem, self.proposal, size, self.rng)

    def _step(self, pool: Pool, log_weights: Tensor) -> Descent:
        problem, trusted = self.problem, effective_draws(log_weights) >= self.enough

        def evaluate() -> tuple[float, Callable[[], Tensor]]:
            now = pool.log_weights()
            # The metric bounds the change in the energies for a linear model alone.
            within = problem.is_linear or _typical_change(now, log_weights) < 2 * RADIUS
            value = pool.loss(now) if within else math.inf
            return value, partial(pool.gap, now)

        tolerance = TOLERANCE / math.sqrt(len(problem.rows)) if log_weights.numel() >= MIN_LAST_POOL else 0.02
        limits = Limits(RADIUS, tolerance, ITERATIONS)
        if self.metric is not None and problem.is_linear and not (trusted and problem.size <= CHEAP_PARAMETERS):
            result = step(problem, evaluate, self.metric, limits)
        else:
            weights = log_weights.softmax(-1) if trusted else (pool.typical & log_weights.isfinite()).double()
            found, gap = moments(pool, weights, max(2048, 8 * problem.size)), pool.gap(log_weights) if trusted else None
            self.metric = Metric.of(found, problem.domain.dtype, gap)
            result = step(problem, evaluate, self.metric, limits)
            if not (problem.is_linear or result.converged or result.position.norm() > 0.5 * RADIUS):
                result = damped_step(problem, evaluate, found, gap, limits._replace(iterations=ITERATIONS // 4))
        self.losses.append(result.value)
        return result

    def _conclude(self, pool: Pool, log_weights: Tensor) -> Inference | None:
        """The result, if the pool was large and tame, no gap remains, and no mass hides from the proposal."""
        effective = effective_draws(log_weights)
        if effective < self.wanted / 2 and log_weights.numel() < self.largest_pool:
            return None
        if not self._are_tame(pool, log_weights):
            return None
        inference, metric = infer(pool, log_weights, effective)
        if inference is None:
            self.metric = metric
            return None
        self.bar.set_description("Fitting: searching for hidden mass")
        if hidden := hidden_mass(self.problem, self.proposal, self.rng, self.bar):
            if not self.adaptation.can_learn:
                raise PoorProposalError(
                    "The fitted model has mass far from the data, which the proposal is too poor to cover, so the "
                    "estimates would be wrong. The model may be degenerate: try fewer or weaker interactions."
                )
            self.adaptation.mend(hidden)
            return None
        self.dual = float(log_mean_exp(log_weights).mean())
        return inference

    def _are_tame(self, pool: Pool, log_weights: Tensor) -> bool:
        """If not, the proposal is mended. Poor contexts only cost precision, but a plain model's heavy tail must go."""
        self.tail_checks += 1
        if pool.context is not None:
            poor = effective_sizes(log_weights) < min(log_weights.shape[1] / 5, 20)
            if self.tail_checks > MAX_CONTEXT_CHECKS or poor.double().mean() < 0.001 or not self.adaptation.can_learn:
                return True
            self.adaptation.mend([Anchors(self.problem.domain.to_points(pool.data), pool.data_context).take(poor)])
            return False
        if is_tame(log_weights[0]):
            return True
        if self.tail_checks > MAX_TAIL_CHECKS or not self.adaptation.can_learn:
            self._require_integrable()
            raise self._degeneracy_error(log_weights)
        self.adaptation.mend([])
        return False

    def _require_integrable(self) -> None:
        hidden_mass(self.problem, self.proposal, self.rng, self.bar, wide=False)

    def _degeneracy_error(self, log_weights: Tensor) -> PoorProposalError:
        remedy = (
            "Check that the model can describe the data, and its domain."
            if self.adaptation.total_steps
            else "Leave adapt on."
        )
        return PoorProposalError(
            f"The importance weights are degenerate: {log_weights.numel():,} draws are worth "
            f"{effective_draws(log_weights):,.0f}, or have a heavy tail, so the proposal is too poor for this model. "
            + remedy
        )

    def _gap_error(self, pool: Pool, log_weights: Tensor) -> NotConvergedError:
        assert self.metric is not None
        gaps = self.problem.by_name((pool.gap(log_weights) / self.metric.scales).abs().nan_to_num(math.inf))
        return NotConvergedError(
            f"After {MAX_ROUNDS} rounds a gap remains between the data's and the model's gradients, widest for "
            f"{max(gaps, key=lambda name: float(gaps[name].max()))}. The likelihood may have no maximum, as when a "
            "parameter can grow without limit, or the energy may need double precision. For a network, pass "
            "solver='stochastic'."
        )


def _typical_change(log_weights: Tensor, before: Tensor) -> float:
    change = (log_weights - before)[:512, :4096].nan_to_num(0.0)
    return float((change - change.median(-1, True).values).abs().quantile(0.7))
