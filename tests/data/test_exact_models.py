import math

import pytest
import torch
from scipy import integrate, special, stats

from fml.data.exact_models import Bingham, instance
from fml.data.integrals import many_wells


@pytest.mark.parametrize("kind", ["ising", "potts"])
def test_a_transfer_matrix_agrees_with_enumeration(kind):
    model, theta = instance(kind, 3)
    states = torch.cartesian_prod(*9 * [torch.arange(model.levels)]).double()
    assert model.log_partition(theta).item() == pytest.approx((model.statistics(states) @ theta).logsumexp(0).item())


@pytest.mark.parametrize("kind", ["non-negative", "von-mises"])
def test_a_chain_agrees_with_adaptive_quadrature(kind):
    model, theta = instance(kind, 2)
    volume = integrate.dblquad(
        lambda x, y: (model.statistics(theta.new_tensor([[x, y]])) @ theta).exp().item(), *2 * model.span, epsrel=1e-5
    )[0]
    assert model.log_partition(theta).item() == pytest.approx(math.log(volume), abs=1e-5)


def test_a_bingham_with_one_axis_is_watsons_distribution():
    theta = torch.zeros(14).double().index_fill(0, torch.tensor(0), -7.0)
    area = 2 * math.pi**2.5 / special.gamma(2.5)
    assert Bingham(5).log_partition(theta).item() == pytest.approx(math.log(area * special.hyp1f1(0.5, 2.5, 7)))


@pytest.mark.parametrize("kind", ["ising", "potts", "non-negative", "von-mises", "bingham"])
def test_samples_have_the_mean_statistics_that_the_normaliser_implies(kind):
    model, theta = truth = instance(kind, 4)
    mean = torch.autograd.functional.jacobian(model.log_partition, theta)
    gap = model.statistics(truth.sample(10_000, 0).double()).mean(0) - mean
    assert stats.chi2(len(theta)).sf(10_000 * gap @ model.information(theta).inverse() @ gap) > 0.001


def test_the_many_wells_have_their_published_value():
    assert many_wells().log_partition == pytest.approx(164.69568, abs=1e-5)
