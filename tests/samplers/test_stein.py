import math

import pytest
import torch

import fml
from fml.samplers.stein import stein_direction

KERNELS = {"rbf": lambda r: (-r).exp(), "imq": lambda r: (1 + r).rsqrt()}


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_direction_matches_the_formula_term_by_term(kernel):
    particles, gradients = torch.randn(2, 6, 3, dtype=torch.float64)
    bandwidth = torch.pdist(particles).square().median() / math.log(7)
    expected = torch.zeros_like(particles)
    for i, j in torch.cartesian_prod(torch.arange(6), torch.arange(6)):
        source = particles[j].clone().requires_grad_()
        similarity = KERNELS[kernel]((source - particles[i]).square().sum() / bandwidth)
        expected[i] += similarity.detach() * gradients[j] + 2.5 / 6 * torch.autograd.grad(similarity, source)[0]
    torch.testing.assert_close(stein_direction(particles, gradients, 2.5, kernel), expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_kernel_term_repels(kernel):
    direction = stein_direction(torch.tensor([[0.0], [1.0]]), torch.zeros(2, 1), kernel=kernel)
    assert direction[0] < 0 < direction[1]


@pytest.mark.parametrize("count", [1, 5])
def test_lone_and_coincident_particles_follow_the_gradient(count):
    direction = stein_direction(torch.full((count, 2), 1e6), torch.ones(count, 2) / count)
    torch.testing.assert_close(direction, torch.ones(count, 2))


@pytest.mark.parametrize(("alpha", "variance"), [(1.0, 4.0), (0.25, 1.0)])
def test_a_mean_log_density_gives_ordinary_svgd_at_temperature_alpha(alpha, variance, device):
    start = torch.randn(200, 1, device=device)
    particles = fml.nonlinear_svgd(lambda x: -((x - 3) / 2).square().mean() / 2, start, alpha)
    assert (particles.mean().item(), particles.var().item()) == pytest.approx((3, variance), rel=0.04)
    assert start.mean().abs() < 0.3
