"""A heavy-tailed proposal that covers all the mass found so far, and is no more elaborate than that takes."""

import math
from typing import NamedTuple

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from fml.domains.domain import LINES
from fml.energy.annealing import Population
from fml.energy.target import Target
from fml.energy.weights import effective_sample_size, is_tame, resample
from fml.fenchel import log_mean_exp
from fml.proposals.autoregressive import Autoregressive
from fml.proposals.base import Mixture, Proposal
from fml.proposals.learning import BATCH_SIZE, Anchors, approach, fit_points
from fml.proposals.student import StudentMixture
from fml.randomness import indices

PILOT_DRAWS = 8192
GOOD_SHARE, USABLE_SHARE = 0.3, 0.005
"""Effective shares of the draws: enough to stop learning, and enough for importance sampling at all."""
UNSEEN_RATIO = 500
"""Where the model's density is this many times the proposal's, a sample of the usual size says little."""
UNSEEN_TOLERANCE = 0.003
RUN_ERROR = 2.0  # Nats by which one run of sequential Monte Carlo may well underestimate its mass.
ANCHOR_MASS = 0.1
EVEN_SPREAD = 1.0
FITTING_STEPS, ROUNDS = 100, (100, 200, 400, 800, 1600)


class Pilot(NamedTuple):
    points: Tensor
    log_weights: Tensor

    @property
    def share(self) -> float:
        return effective_sample_size(self.log_weights) / len(self.log_weights)

    @property
    def log_partition(self) -> float:
        return float(log_mean_exp(self.log_weights))


def unseen_mass(target: Target, proposal: Proposal, pilot: Pilot, population: Population) -> float:
    """The share of Z that lies where `population` went and the proposal hardly goes."""
    ratios = target.log_weights(population.points, proposal.score(population.points)) - pilot.log_partition
    limit = UNSEEN_RATIO * min(max(1.0, 0.5 / max(pilot.share, 1e-9)), 10.0)
    gap = population.log_mass - pilot.log_partition
    relevance = math.exp(min(max(gap, min(gap + RUN_ERROR, 0.0)), 50.0))
    return relevance * float((ratios > math.log(limit)).double().mean())


class AdaptiveProposal:
    """It tries the start, then adds a mixture of t distributions, and then an autoregressive network."""

    def __init__(self, target: Target, start: Proposal, rng: Generator, bar: tqdm) -> None:
        self.target, self.start, self.rng, self.bar = target, start, rng, bar
        self.populations: list[Population] = []
        self.heaviest: list[Tensor] = []
        self.student: StudentMixture | None = None
        self.network: Autoregressive | None = None
        self.proposal, self.pilot = start, self._try(start)

    @property
    def anchors(self) -> Tensor:
        return torch.cat([population.points for population in self.populations])

    @property
    def usable(self) -> bool:
        return self.pilot.share > USABLE_SHARE or self._fits_what_it_knows

    @property
    def _fits_what_it_knows(self) -> bool:
        """A stray draw in an unknown mode ruins the effective share. That calls for more search, not more training."""
        return spread_of(self.pilot.log_weights) < EVEN_SPREAD

    def unseen(self, populations: list[Population]) -> list[float]:
        return [unseen_mass(self.target, self.proposal, self.pilot, population) for population in populations]

    def absorb(self, populations: list[Population]) -> None:
        """Learn anew, from these populations and those earlier ones that still matter."""
        self.populations += populations
        heaviest = max(population.log_mass for population in self.populations)
        self.populations = [each for each in self.populations if each.log_mass > heaviest - 30 - 1e-3 * abs(heaviest)]
        if self._is_good():
            return
        if self.network is not None and self.usable and sum(self.unseen(populations)) < 0.05:
            self.strengthen()
            return
        self.student = self.network = None
        if self.target.domain.mask(*LINES).all():
            self.student = StudentMixture.select(self.anchors, self._effective_anchors, self.rng)
            self._refine_student(0, 4)
            # Its draws are much cheaper than a network's.
            if self._is_good(GOOD_SHARE / 3) or (len(self.student.means) > 4 and self._fits_what_it_knows):
                return
        self._train_network()

    def refine(self, populations: list[Population]) -> None:
        """One short round more, with these populations among the anchors."""
        self.populations += [each for each in populations if each.log_mass > self.pilot.log_partition - 10]
        if self.network is not None:
            self._approach(self.network, ROUNDS[0] // 2, 0.1)
        elif self.student is not None:
            self._refine_student(2, 3)

    def note_heaviest(self, points: Tensor, log_weights: Tensor) -> None:
        """The heaviest draws mark the thin edges of the proposal, and later steps dwell on them."""
        self.heaviest.append(points[log_weights.topk(math.ceil(len(points) / 1000)).indices])

    def strengthen(self) -> None:
        """Learn more, after a heavy tail or a little unseen mass has shown."""
        if self.network is None:
            self._train_network()
        else:
            self._approach(self.network, ROUNDS[2], 0.3)

    @property
    def _effective_anchors(self) -> float:
        """A run's points are several states of particles that share ancestors."""
        return len(self.anchors) / 4

    def _is_good(self, share: float = GOOD_SHARE) -> bool:
        tame = self.pilot.share > share and is_tame(self.pilot.log_weights)
        return tame and max(self.unseen(self.populations)) < UNSEEN_TOLERANCE

    def _refine_student(self, first: int, last: int) -> None:
        """EM on its own weighted draws, more of them in later rounds, with the anchors beside them."""
        for number in range(first, last):
            assert self.student is not None
            pilot = self._try(self.student, PILOT_DRAWS * 2 ** min(number, 2))
            points, weights = self._with_anchors(pilot)
            effective = self._effective_anchors + pilot.share * len(pilot.points)
            self.student = self.student.refined(points, weights, effective, 2)
            if pilot.share > 0.6 or (number > 0 and pilot.share < USABLE_SHARE):
                break
        self._mix()

    def _train_network(self) -> None:
        points, weights = self._with_anchors(self.pilot)
        anchors = Anchors(points[resample(weights.log(), len(self.anchors), self.rng)])
        self.network = network = Autoregressive(
            self.target.domain, anchors.points, self.rng, effective=self._effective_anchors
        )
        fit_points(network, anchors, FITTING_STEPS, self.rng)
        spread = math.inf
        for steps in ROUNDS:
            before, spread = spread, self._approach(network, steps, 1.0)
            if self._is_good(0.5) or (spread > 0.85 * before and (steps >= ROUNDS[3] or self._is_good(0.05))):
                break

    def _approach(self, network: Autoregressive, steps: int, speed: float) -> float:
        """Returns the spread of the network's log weights, which shows progress before their effective share does."""
        anchors = self.anchors
        if self.heaviest:
            heaviest = torch.cat(self.heaviest)
            anchors = torch.cat([anchors, heaviest[indices(self.rng, len(heaviest), len(anchors))]])
        approach(network, self.target.potential, Anchors(anchors), steps, self.rng, speed)
        self.bar.update(steps * BATCH_SIZE)
        return spread_of(self._mix()[-1].log_weights)

    def _mix(self) -> list[Pilot]:
        """Share the draws among the members, by EM on the weighted draws of the best of them and on the anchors."""
        members = [member for member in (self.start, self.student, self.network) if member is not None]
        pilots = [self._try(member) for member in members]
        highest = max(pilot.log_partition for pilot in pilots)
        best = max(pilots, key=lambda pilot: pilot.share * math.exp(pilot.log_partition - highest))
        points, weights = self._with_anchors(best)
        log_probs = torch.stack([member.score(points) for member in members])
        shares = weights.new_full((len(members), 1), 1 / len(members))
        for _ in range(20):
            shares = (log_probs + shares.log()).softmax(0).nan_to_num(0.0) @ weights.unsqueeze(-1)
        # The last member always stays, because it has the heavy tails.
        kept = [index for index, share in enumerate(shares[:-1, 0].tolist()) if share > 0.02] + [len(members) - 1]
        if len(kept) == 1:
            self.proposal, self.pilot = members[-1], pilots[-1]
        else:
            self.proposal = Mixture([members[index] for index in kept], shares[kept, 0].clamp_min(0.1))
            self.pilot = self._try(self.proposal)
        return pilots

    def _with_anchors(self, pilot: Pilot) -> tuple[Tensor, Tensor]:
        """Points and their weights. The pilot counts for as much as it is worth, beside the anchors."""
        anchors, effective = self.anchors, pilot.share * len(pilot.points)
        own = min(1 - ANCHOR_MASS, effective / (effective + self._effective_anchors))
        weights = pilot.log_weights.softmax(0).nan_to_num(0.0)
        kept = weights > 1e-3 / len(weights)
        return torch.cat([pilot.points[kept], anchors]), torch.cat(
            [own * weights[kept], weights.new_full((len(anchors),), (1 - own) / len(anchors))]
        )

    def _try(self, proposal: Proposal, draws: int = PILOT_DRAWS) -> Pilot:
        self.bar.update(draws)
        return Pilot(*self.target.weigh(proposal, draws, self.rng))


def spread_of(log_weights: Tensor) -> float:
    """How far from their median most of the log weights lie."""
    return float((log_weights - log_weights.median()).nan_to_num(30.0).abs().clamp_max(30).quantile(0.8))
