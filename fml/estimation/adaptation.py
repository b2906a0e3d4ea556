"""Moving the proposal after the model between second-order rounds, for as long as that pays."""

from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.adaptive import spread_of
from fml.estimation.pool import Pool, effective_draws
from fml.estimation.problem import Problem
from fml.proposals.autoregressive import Autoregressive
from fml.proposals.base import Proposal
from fml.proposals.learning import BATCH_SIZE, Anchors, approach
from fml.randomness import indices

GOOD_SHARE = 0.5  # The effective share of the draws at which more draws are cheaper than a better proposal.
FIRST_STEPS, LONGEST_STEPS, MAX_TOTAL_STEPS = 100, 1600, 10_000
PILOT_DRAWS, MAX_NEW_ANCHORS = 4096, 100_000


class Adaptation:
    """`stalled` says that further steps are not expected to help. A fixed proposal is so from the start."""

    def __init__(self, problem: Problem, proposal: Proposal, rng: Generator, bar: tqdm) -> None:
        self.problem, self.proposal, self.rng, self.bar = problem, proposal, rng, bar
        self.anchors, self.steps, self.total_steps = problem.anchors, FIRST_STEPS, 0
        self.stalled = not self.can_learn

    @property
    def can_learn(self) -> bool:
        return isinstance(self.proposal, Autoregressive) and self.total_steps < MAX_TOTAL_STEPS

    def follow(self, log_weights: Tensor, thoroughly: bool) -> float:
        """Take some steps, and double their number if they were too few. Returns the new effective share."""
        if not self.can_learn:
            self.stalled = True
            return effective_draws(log_weights) / log_weights.numel()
        self._take(self.steps)
        after = Pool.draw(self.problem, self.proposal, PILOT_DRAWS, self.rng).log_weights()
        share = effective_draws(after) / after.numel()
        if share < (GOOD_SHARE if thoroughly else GOOD_SHARE / 4):
            patient = self.steps < (LONGEST_STEPS if share < 0.1 else 2 * FIRST_STEPS)
            self.stalled = _spread(after) > 0.85 * _spread(log_weights) and not patient
            self.steps = min(2 * self.steps, LONGEST_STEPS)
        return share

    def mend(self, missed: list[Anchors]) -> None:
        """Take more steps. What the proposal `missed` first gets as many anchors as all that was known before."""
        if missed:
            more = Anchors.joined(missed)
            more = more.take(indices(self.rng, len(more.points), min(len(self.anchors.points), MAX_NEW_ANCHORS)))
            self.anchors, self.stalled = Anchors.joined([self.anchors, more]), False
        self._take(max(self.steps, 2 * FIRST_STEPS))

    def _take(self, steps: int) -> None:
        assert isinstance(self.proposal, Autoregressive)
        speed = 1.0 if self.total_steps < 2 * LONGEST_STEPS else 0.5
        approach(self.proposal, self.problem.target.potential, self.anchors, steps, self.rng, speed)
        self.total_steps += steps
        self.bar.update(BATCH_SIZE * steps)


def _spread(log_weights: Tensor) -> float:
    return spread_of((log_weights - log_weights.median(-1, True).values).flatten()[:100_000])
