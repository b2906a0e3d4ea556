"""The stages of a fit: a proposal from the data, a matched start, stochastic steps, and a finish or a check."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Generator
from tqdm import tqdm

from fml.checkpoint import ForeignCheckpointError
from fml.energy.probes import NotIntegrableError
from fml.energy.weights import PoorProposalError
from fml.estimation.fitted import EnergyFit
from fml.estimation.inference import Inference
from fml.estimation.information import Metric
from fml.estimation.matching import match_network, match_parameters
from fml.estimation.newton import Newton
from fml.estimation.objectives import Objective
from fml.estimation.problem import Problem
from fml.estimation.stochastic import Training, require_converged, run_objective
from fml.proposals.autoregressive import Autoregressive
from fml.proposals.base import Mixture, Proposal
from fml.proposals.diffuse import Diffuse
from fml.proposals.given import GivenProposal
from fml.proposals.learning import fit_points
from fml.randomness import next_seed
from fml.runtime import evaluating
from fml.training import History, snapshot

PROPOSAL_STEPS, NETWORK_PROPOSAL_STEPS = 100, 400
WIDE_SHARE = 0.2  # Of a network's draws come from a wide proposal, so that it cannot hide mass away from the data.


class Stages:
    def __init__(
        self, problem: Problem, given: GivenProposal | None, adapt: bool, small: bool, rng: Generator, bar: tqdm
    ) -> None:
        self.problem, self.given, self.adapt, self.small, self.rng, self.bar = problem, given, adapt, small, rng, bar
        self.history, self.start = History(), snapshot(problem.energy)
        self.dual: float | None = None
        self.inference: Inference | None = None
        self.metric: Metric | None = None
        self.learner = self._fitted_proposal() if adapt else None
        self.proposal = self._whole_proposal()

    def match(self, learning_rate: float) -> None:
        with self._restoring_after(ValueError, FloatingPointError), torch.no_grad(), evaluating(self.problem.energy):
            if self.small:
                self.metric = match_parameters(self.problem, self.proposal, self.rng)
            else:
                match_network(self.problem, self.proposal, learning_rate, self.rng)

    def take_steps(self, kind: type[Objective], held_out: Problem | None, training: Training, follow: bool) -> None:
        """With `follow`, the proposal goes on learning. The rivals assume one that holds still."""
        # Half precision tells one proposal from another, but not one machine's rounding from another's.
        given = None if self.given is None else self.given.score(self.problem.anchors.points[:16]).half()
        learner, identity = self.learner if follow else None, [given, self.adapt]
        with self._restoring_after(ForeignCheckpointError):
            self.history, self.dual = run_objective(
                kind, self.problem, self.proposal, learner, held_out, training, identity, self.rng
            )

    def finish(self) -> None:
        newton = Newton(self.problem, self.proposal, self.metric, self.rng, self.bar)
        try:
            with self._restoring_after(ValueError), torch.no_grad(), evaluating(self.problem.energy):
                self.inference = newton.solve()
        except ValueError as error:
            if newton.last_good is not None and not isinstance(error, NotIntegrableError):
                self.problem.theta = newton.last_good
            raise
        self.history.losses += newton.losses
        if self.problem.context is None:
            self.dual = newton.dual

    def check(self, stopped_early: bool) -> None:
        """An energy that merely needs more steps stays where it is, so that another call can go on from there."""
        with self._restoring_after(PoorProposalError), torch.no_grad(), evaluating(self.problem.energy):
            require_converged(self.problem, self.proposal, stopped_early, self.rng, self.bar)

    def result(self, progress: bool) -> EnergyFit:
        return EnergyFit(
            self.problem,
            self.proposal,
            self.history,
            next_seed(self.rng),
            adapt=self.adapt,
            learned_log_partition=self.dual,
            inference=self.inference,
            progress=progress,
        )

    def _fitted_proposal(self) -> Autoregressive:
        anchors = self.problem.anchors
        proposal = Autoregressive(self.problem.domain, anchors.points, self.rng, anchors.context)
        fit_points(proposal, anchors, PROPOSAL_STEPS if self.small else NETWORK_PROPOSAL_STEPS, self.rng)
        return proposal

    def _whole_proposal(self) -> Proposal:
        if self.learner is None or self.small:
            proposal = self.learner or self.given
            assert proposal is not None
            return proposal
        wide = self.given or Diffuse.around(self.problem.domain, self.problem.anchors.points, 2.0)
        return Mixture([self.learner, wide], self.problem.rows.new_tensor([1 - WIDE_SHARE, WIDE_SHARE]))

    @contextmanager
    def _restoring_after(self, *errors: type[Exception]) -> Iterator[None]:
        """After one of these errors, the energy is as the user gave it."""
        try:
            yield
        except errors:
            self.problem.energy.load_state_dict(self.start)
            raise
