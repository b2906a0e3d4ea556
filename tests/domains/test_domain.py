import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import distributions as d
from torch.distributions import constraints

import fml
from fml.domains.domain import Domain
from fml.proposals.given import GivenProposal

RUNS = [
    (constraints.real, 2),
    (constraints.positive, 1),
    (constraints.less_than(-3.0), 2),
    (constraints.interval(torch.tensor([0.0, 5.0]), torch.tensor([1.0, 500.0])), 2),
    (fml.circle, 1),
    (fml.sphere, 2),
    (fml.sphere, 5),
    (constraints.simplex, 4),
]


@given(st.lists(st.sampled_from(RUNS), min_size=1, max_size=4))
def test_points_map_onto_the_domain_and_back_with_the_volume_that_autograd_finds(runs):
    domain = Domain.of(runs, None, torch.zeros(()).double())
    points = torch.randn(5, len(domain.axes)).double().clamp(-3, 3)
    rows, log_volumes = domain.to_rows(points)
    assert domain.contains(rows).all()
    torch.testing.assert_close(domain.to_points(rows), points)
    slopes = torch.autograd.functional.jacobian(lambda point: domain.to_rows(point[None])[0][0], points[0])
    # A simplex's volume leaves out its last column, which divides its area by the root of its size.
    expected = (slopes.T @ slopes).logdet() / 2 - runs.count(RUNS[-1]) * math.log(4) / 2
    torch.testing.assert_close(log_volumes[0], expected)


def test_torchs_own_way_to_join_constraints_is_understood():
    joined = constraints.cat([constraints.boolean, constraints.simplex], dim=-1, lengths=[1, 3])
    listed = [constraints.boolean, (constraints.simplex, 3)]
    assert Domain.of(joined, 4, torch.zeros(())).layout == Domain.of(listed, 4, torch.zeros(())).layout


@pytest.mark.parametrize(
    ("distribution", "layout"),
    [
        (d.Categorical(torch.ones(5)), [("discrete", [(0, 4)])]),
        (d.Independent(d.VonMises(torch.zeros(1), 1.0), 1), [("circle", [(-math.inf, math.inf)])]),
        (d.TransformedDistribution(d.Uniform(0.0, 1.0), d.AffineTransform(3.0, -2.0)), [("interval", [(1, 3)])]),
        (d.LogNormal(0.0, 1.0), [("half-line", [(0, math.inf)])]),
        (
            d.MixtureSameFamily(d.Categorical(torch.ones(3)), d.Binomial(7, torch.full((3,), 0.5))),
            [("discrete", [(0, 7)])],
        ),
        ([d.Bernoulli(0.5), d.Beta(1.0, 1.0)], [("discrete", [(0, 1)]), ("interval", [(0, 1)])]),
    ],
)
def test_a_proposal_gives_its_true_support(distribution, layout):
    assert GivenProposal(distribution).domain.layout == layout
