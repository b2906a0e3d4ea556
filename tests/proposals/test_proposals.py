"""One contract for every proposal: it is normalised, and its draws follow the density that it reports."""

import math
from itertools import pairwise

import pytest
import torch
from torch.distributions import constraints

import fml
from fml.domains.domain import Domain
from fml.proposals.autoregressive import Autoregressive
from fml.proposals.base import Mixture
from fml.proposals.diffuse import Diffuse
from fml.proposals.learning import Anchors, approach
from fml.proposals.student import StudentMixture

LINE = torch.linspace(-7, 7, 701).double().sinh()
GRIDS = {
    "real": (constraints.real, LINE),
    "positive": (constraints.positive, LINE.clamp_max(60).unique()),
    "circle": (fml.circle, (torch.arange(200).double() + 0.5) * math.pi / 100 - math.pi),
    "boolean": (constraints.boolean, torch.arange(2).double()),
    "levels": (constraints.integer_interval(3, 6), torch.arange(3, 7).double()),
    "count": (constraints.integer_interval(0, 60), torch.arange(61).double()),
}


def shaken_network(domain, points, rng):
    network = Autoregressive(domain, points, rng)
    for parameter in network.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    return network


def mixture(domain, points, rng):
    return Mixture([shaken_network(domain, points, rng), Diffuse.around(domain, points, 2.0)], torch.tensor([3, 1]))


def student(domain, points, rng):
    return StudentMixture.select(points + 4 * (torch.rand(len(points), 1) > 0.5), len(points), rng)


@pytest.mark.parametrize(
    ("make", "first", "second"),
    [(shaken_network, first, second) for first, second in pairwise([*GRIDS, "real"])]
    + [(mixture, "count", "circle"), (mixture, "levels", "real"), (student, "real", "real")],
)
def test_a_proposal_is_normalised_and_draws_from_its_own_density(make, first, second):
    domain, rng = (
        Domain.of([GRIDS[first][0], GRIDS[second][0]], None, torch.zeros(())),
        torch.Generator().manual_seed(0),
    )
    proposal = make(domain, Diffuse.standard(domain).sample(500, rng)[0], rng)
    axes = [GRIDS[name][1] for name in (first, second)]
    grid, cells = torch.cartesian_prod(*axes), torch.cartesian_prod(*(torch.gradient(axis)[0] for axis in axes)).prod(1)
    masses = proposal.score(grid).exp() * cells
    assert masses.sum().item() == pytest.approx(1, abs=0.005)

    def features(points):
        return torch.cat([points.cos(), points.sin(), points.prod(1, keepdim=True).tanh()], 1)

    points, log_probs = proposal.sample(40_000, rng)
    torch.testing.assert_close(log_probs, proposal.score(points), atol=2e-3, rtol=1e-3)
    if "circle" in (first, second):
        points = torch.where(domain.mask("angle"), domain.to_rows(points)[0], points)
    assert features(points).mean(0) == pytest.approx(masses @ features(grid), abs=0.02)


def test_a_network_learns_an_energy_that_its_anchors_do_not_follow():
    domain, rng = Domain.of(constraints.boolean, 8, torch.zeros(())), torch.Generator().manual_seed(0)
    states = torch.cartesian_prod(*8 * [torch.arange(2).double()])
    network = Autoregressive(domain, states, rng)

    def potential(points, context):
        return 1.5 * points.diff().abs().sum(-1)

    approach(network, potential, Anchors(states), 400, rng)
    assert (network.score(states).exp() - (-potential(states, None)).softmax(0)).abs().sum() < 0.05
