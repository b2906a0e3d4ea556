import math

import pytest
import torch
from torch.func import grad, jacrev, vmap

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


@pytest.mark.parametrize("kernel", KERNELS)
def test_theorem_1_gives_the_derivative_of_the_objective_along_the_direction(kernel):
    """d/dε (F + α H) under θ + ε φ(θ), by finite differences, is the squared RKHS norm of φ.

    The entropy changes by the mean of log det(I + ε ∇φ). F is not linear in the particles' distribution.
    """
    count, alpha, step = 7, 1.5, 1e-5
    particles = torch.randn(count, 2, dtype=torch.float64, requires_grad=True)
    bandwidth = torch.pdist(particles).square().median().detach() / math.log(count + 1)

    def objective(points):
        return (points.sin().mean(0).square().sum() + points.square().mean().log()).tanh()

    def similarity(first, second):
        return KERNELS[kernel]((first - second).square().sum() / bandwidth)

    (gradients,) = torch.autograd.grad(objective(particles), particles)
    points = particles.detach()

    def field(point):
        terms = [
            similarity(p, point) * g + alpha / count * grad(similarity)(p, point)
            for p, g in zip(points, gradients, strict=True)
        ]
        return sum(terms)

    direction = stein_direction(points, gradients, alpha, kernel)
    torch.testing.assert_close(direction, vmap(field)(points))
    jacobians = vmap(jacrev(field))(points)

    def regularised(size):
        return objective(points + size * direction) + alpha * (torch.eye(2) + size * jacobians).logdet().mean()

    def inner_product(first, first_gradient, second, second_gradient):
        share, mixed = alpha / count, jacrev(grad(similarity), 1)(first, second).trace()
        crossed = second_gradient @ grad(similarity, 0)(first, second) + first_gradient @ grad(similarity, 1)(
            first, second
        )
        return similarity(first, second) * first_gradient @ second_gradient + share * crossed + share**2 * mixed

    squared_norm = vmap(vmap(inner_product, (None, None, 0, 0)), (0, 0, None, None))(
        points, gradients, points, gradients
    ).sum()
    torch.testing.assert_close((regularised(step) - regularised(-step)) / (2 * step), squared_norm, rtol=1e-6, atol=0)


def test_the_step_serves_a_users_own_loop_and_matches_a_correlated_gaussian(device):
    covariance = torch.tensor([[2.0, 1.2], [1.2, 1.0]], device=device)
    target = torch.distributions.MultivariateNormal(torch.tensor([1.0, -2.0], device=device), covariance)
    particles = torch.randn(300, 2, device=device, requires_grad=True)
    optimizer = torch.optim.Adam([particles], 0.05)
    for _ in range(500):
        optimizer.zero_grad()
        (-target.log_prob(fml.with_stein_step(particles)).mean()).backward()
        optimizer.step()
    torch.testing.assert_close(particles.mean(0), target.mean, atol=0.05, rtol=0)
    torch.testing.assert_close(particles.T.cov(), covariance, atol=0, rtol=0.08)


def test_one_particle_climbs_to_the_maximum_and_an_annealed_crowd_joins_it():
    for start, alpha in ((torch.zeros(1, 2), 1.0), (torch.randn(20, 2), lambda done: max(0, 1 - 2 * done))):
        particles = fml.nonlinear_svgd(lambda x: -(x - 3).square().mean(), start, alpha, steps=600)
        torch.testing.assert_close(particles, torch.full_like(start, 3), atol=0.15, rtol=0)


def test_no_tensor_grows_with_pairs_times_columns():
    with torch.profiler.profile(profile_memory=True) as profile:
        stein_direction(*torch.randn(2, 200, 300))
    assert max(event.self_cpu_memory_usage for event in profile.events()) <= 4 * 4 * (200 * 200 + 200 * 300)


@pytest.mark.parametrize(
    "start", [torch.zeros(50, 1), torch.full((50, 2), 3.0), torch.tensor([[1.0], [2.0]]).repeat(25, 1)]
)
def test_identical_particles_part_and_spread_over_the_target(start):
    particles = fml.nonlinear_svgd(lambda x: -x.square().sum(1).mean() / 2, start)
    assert particles.std(0) == pytest.approx(torch.ones(start.shape[1]), abs=0.1)
