import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats

from fml.data.toy import TARGETS, ParametricEnergy, grid, quadrature_log_partition


def g(distance, width):
    return np.exp(-(distance**2) / (2 * width**2))


def w1(x):
    return np.sin(2 * np.pi * x / 4)


DENSITIES = {
    "banana": lambda x, y: np.exp(-((x - (y / 2) ** 2) ** 2) / 2 - y**2 / 4),
    "kidney": lambda x, y: g(np.hypot(x, y) - 2, 0.4) * (g(x - 2, 0.6) + g(x + 2, 0.6)),
    "rings": lambda x, y: sum(g(np.hypot(x, y) - r, 0.2) for r in range(4)),
    "river": lambda x, y: g(y - w1(x), 0.4) + g(y - w1(x) + 3 / (1 + np.exp(-(x - 1) / 0.3)), 0.35),
    "wave": lambda x, y: g(y - w1(x), 0.35) + g(y - w1(x) + 3 * g(x - 1, 0.6), 0.35),
}


@pytest.mark.parametrize("name", TARGETS)
def test_energy_and_normaliser_match_the_formula(name):
    rows, axis = TARGETS[name].sample(100, seed=0).double(), np.linspace(-5, 5, 1001)
    assert (-TARGETS[name].energy(rows)).exp().numpy() == pytest.approx(DENSITIES[name](*rows.T.numpy()))
    volume = integrate.simpson(integrate.simpson(DENSITIES[name](axis[:, None], axis), x=axis), x=axis)
    assert quadrature_log_partition(TARGETS[name].energy) == pytest.approx(math.log(volume), abs=1e-4)


@pytest.mark.parametrize("name", TARGETS)
def test_the_sampler_is_exact(name):
    target = TARGETS[name]
    expected = 50_000 * (-target.energy(grid())).softmax(0).view(25, 10, 25, 10).sum((1, 3))
    observed = torch.histogramdd(rows := target.sample(50_000, seed=0), bins=[25, 25], range=[-5, 5, -5, 5]).hist
    common = expected > 10
    assert stats.chi2.sf(((observed - expected)[common] ** 2 / expected[common]).sum(), int(common.sum())) > 0.001
    assert target.mode_masses(rows) == pytest.approx(target.mode_masses(), abs=0.01)


@pytest.mark.parametrize("name", TARGETS)
def test_second_derivatives_are_finite_everywhere(name):
    rows = grid(50).clone().requires_grad_()
    (slopes,) = torch.autograd.grad(TARGETS[name].energy(rows).sum(), rows, create_graph=True)
    assert torch.autograd.grad(slopes.sum(), rows)[0].isfinite().all()


def test_kl_to_the_uniform_density_is_the_entropy_gap():
    target = TARGETS["kidney"]
    entropy = -target.log_prob(target.sample(50_000, seed=0)).mean().item()
    assert target.kl_to(torch.tensor(-math.log(100))) == pytest.approx(math.log(100) - entropy, abs=0.02)


def test_a_parametric_energy_is_the_target_at_zero_offsets():
    energy = ParametricEnergy(TARGETS["banana"], seed=0)
    assert energy.distance() > 0.1
    energy.offsets.data.zero_()
    assert energy.distance() < 1e-6
