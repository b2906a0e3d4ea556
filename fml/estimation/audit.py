"""A fitted model can hide mass far from the data, where a proposal that follows the data never looks."""

import math

import torch
from torch import Generator, Tensor
from tqdm import tqdm

from fml.energy.adaptive import UNSEEN_TOLERANCE, Pilot, unseen_mass
from fml.energy.normaliser import WIDENING, Normaliser
from fml.energy.probes import is_flat, refuse_flat
from fml.energy.weights import resample
from fml.estimation.problem import Problem
from fml.proposals.base import AtContext, Proposal
from fml.proposals.learning import Anchors
from fml.proposals.straightening import robust_scale

PILOT_DRAWS = 4096
CONTEXTS = 4


def hidden_mass(problem: Problem, proposal: Proposal, rng: Generator, bar: tqdm, wide: bool = True) -> list[Anchors]:
    """Points where the model has mass that the proposal misses. Without `wide`, only the far probes are sent.

    Raises:
        NotIntegrableError: if that mass is infinite.
    """
    found: list[Anchors] = []
    if not problem.domain.charted:
        return found
    for number, context in enumerate(_telling_contexts(problem)):
        target = problem.target if context is None else problem.target.at(context)
        start = proposal if context is None else AtContext(proposal, context)
        normaliser = Normaliser(target, start, None, rng, bar)
        points, log_weights = target.weigh(start, PILOT_DRAWS, rng)
        pilot = Pilot(points, log_weights)
        ordinary = log_weights.masked_fill(~problem.typical(points), -math.inf)
        known = points[resample(ordinary / 2, 1024, rng)] if ordinary.isfinite().any() else points
        populations = normaliser.far_mass(known, min(pilot.log_partition, Pilot(points, ordinary).log_partition + 5))
        if wide and number < 2:
            populations.append(normaliser.wider_run(known, WIDENING))
            if is_flat(target, populations[-1].points):
                refuse_flat()
        found += [
            Anchors(each.points, None if context is None else context.expand(len(each.points), -1))
            for each in populations
            if unseen_mass(target, start, pilot, each) > UNSEEN_TOLERANCE
        ]
    return found


def _telling_contexts(problem: Problem) -> list[Tensor | None]:
    """The most central context, then the extremes of the columns that reach furthest."""
    if problem.context is None:
        return [None]
    centre, spread = robust_scale(problem.context.T)
    standard = (problem.context.T - centre) / spread
    reach, rows = torch.cat([standard, -standard]).max(1)
    chosen = [int(standard.square().sum(0).argmin()), *rows[reach.argsort(descending=True)].tolist()]
    return [problem.context[row] for row in list(dict.fromkeys(chosen))[: CONTEXTS + 1]]
