"""`log_partition` with its defaults, from poor starts; and the samples and evidence that the same search gives."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy import special, stats
from torch import distributions as d
from torch.distributions import constraints

import fml
from fml.data.exact_models import instance
from fml.data.integrals import LOG_ROOT_2PI, funnel, many_wells, scattered_modes
from fml.energy import kernels

FUNNEL, MODES, SPARSE, WELLS = funnel(), scattered_modes(), scattered_modes(10, 10, 20.0), many_wells()
ROTATION = torch.linalg.qr(torch.randn(20, 20, generator=torch.Generator().manual_seed(0))).Q
SHAPES = torch.tensor([0.3, 2.0, 30.0])


def normal(columns, width=1.0):
    return d.Normal(torch.zeros(columns), width)


def assert_right(estimate, truth, width=0.05):
    """A fair interval misses one time in twenty, so this allows it half of its own width more."""
    assert estimate.upper - estimate.lower < width
    assert abs(truth - (estimate.upper + estimate.lower) / 2) < estimate.upper - estimate.lower


CASES = {
    "funnel": (FUNNEL.energy, normal(10, 3.0), FUNNEL.log_partition),
    "funnel with its scale last": (lambda x: FUNNEL.energy(x.flip(-1)), normal(10, 3.0), FUNNEL.log_partition),
    "40 modes from a narrow start": (MODES.energy, normal(2, 5.0), MODES.log_partition),
    "ten modes in ten columns": (SPARSE.energy, normal(10, 10.0), SPARSE.log_partition),
    "many wells": (WELLS.energy, normal(32, 3.0), WELLS.log_partition),
    "many wells from the main mode": (
        WELLS.energy,
        d.Normal(torch.tensor(16 * [1.75, 0]), torch.tensor(16 * [0.2, 1])),
        WELLS.log_partition,
    ),
    "cauchy": (lambda x: x.square().log1p(), normal(1), math.log(math.pi)),
    "pareto weights": (lambda x: 0.3 * x, d.Exponential(1.0), -math.log(0.3)),
    "far and narrow": (lambda x: ((x - 1e4) / 0.1).square().sum(-1) / 2, normal(3), 3 * (LOG_ROOT_2PI - math.log(10))),
    "ill-conditioned": (
        lambda x: ((x - 3) @ ROTATION / torch.logspace(-2, 2, 20)).square().sum(-1) / 2,
        normal(20),
        20 * LOG_ROOT_2PI,
    ),
    "a mode 100 deviations away": (
        lambda x: -torch.logaddexp(-x.square().sum(-1), -(x - 100).square().sum(-1)),
        normal(4),
        math.log(2 * math.pi**2),
    ),
    "counts": (lambda x: ((x + 1).lgamma() - x * math.log(40)).sum(-1), d.Poisson(torch.ones(3)), 120),
    "categorical": (lambda x: x[:, 0], d.Categorical(torch.ones(4)), special.logsumexp(-np.arange(4))),
    "one-hot": (lambda x: x @ SHAPES, d.OneHotCategorical(torch.ones(3)), (-SHAPES).logsumexp(0).item()),
    "von mises": (lambda x: 4 * x.cos(), d.VonMises(0.0, 1.0), math.log(2 * math.pi * special.i0(4))),
    "simplex": (
        lambda x: x.log() @ (1 - SHAPES),
        d.Dirichlet(torch.ones(3)),
        (SHAPES.lgamma().sum() - SHAPES.sum().lgamma()).item(),
    ),
    "a hard wall": (lambda x: torch.where(x.norm(dim=-1) < 1, 0, math.inf), normal(2), math.log(math.pi)),
    "numpy": (lambda x: np.square(x.numpy() - 5).sum(-1), normal(3), 1.5 * math.log(math.pi)),
    "an uncharted support": (lambda x: (x + 1).lgamma().sum(-1), d.Multinomial(4, torch.ones(3)), math.log(3**4 / 24)),
}


@pytest.mark.parametrize("name", CASES)
def test_log_z_is_right_from_a_plain_start(name):
    energy, start, truth = CASES[name]
    assert_right(fml.log_partition(energy, start, random_state=0), truth)


@pytest.mark.parametrize(
    ("kind", "size"), [("ising", 4), ("potts", 4), ("von-mises", 6), ("bingham", 6), ("non-negative", 6)]
)
def test_log_z_and_samples_need_only_a_domain(kind, size, device):
    model, theta = truth = instance(kind, size)
    exact, options = truth.sample(20_000, 0), {"domain": model.domain, "random_state": 0}
    model.theta.data, log_z, options["columns"] = theta.float(), model.log_partition(theta).item(), exact.shape[1]
    assert_right(fml.log_partition(model.to(device), **options), log_z)
    rows = fml.sample_energy(model, 4000, **options).cpu()
    assert stats.ttest_ind(model.cpu().statistics(rows), model.statistics(exact)).pvalue.min() > 1e-4


@pytest.mark.parametrize(
    ("integral", "components", "scale"), [(MODES, 80, 20.0), (WELLS, 20, 2.0)], ids=["modes", "wells"]
)
def test_importance_sampling_from_a_variational_mixture_finds_the_modes_that_it_missed(integral, components, scale):
    means = scale * torch.randn(components, integral.columns)
    mixture = fml.fit_mixture(integral.energy, means, scale, steps=500, random_state=0)
    assert_right(fml.log_partition(integral.energy, mixture, "importance", random_state=0), integral.log_partition)


def test_annealing_from_the_learned_proposal_agrees():
    assert_right(fml.log_partition(MODES.energy, normal(2, 20.0), "hais", random_state=0), MODES.log_partition, 0.1)


CONE = torch.eye(20) - 1.03 / 20


@pytest.mark.parametrize(
    ("energy", "start"),
    [
        (lambda x: (x @ CONE * x).sum(-1) / 2 + 0.6 * x.sum(-1), d.Exponential(torch.ones(20))),
        (lambda x: -x.sum(-1), normal(2)),
        (lambda x: x.square().sum(-1).clamp_max(12), normal(2)),
        (lambda x: x.diff().square().sum(-1), normal(5)),
        (lambda x: (x**2 / 2 + x**3 / 100).sum(-1), normal(10)),
        (lambda x: x.abs().log1p(), normal(1)),
        (lambda x: x + 1.2 * x.log(), d.Exponential(1.0)),
        (lambda x: (x + 1).lgamma().sum(-1) - x[:, 0] * x[:, 1] / 100, d.Poisson(torch.ones(3))),
    ],
    ids=["a narrow cone", "linear", "flat tails", "a valley", "cubic", "1 / x", "a pole", "attracting counts"],
)
def test_an_infinite_z_is_refused_by_name(energy, start):
    with pytest.raises(fml.NotIntegrableError, match="Z is infinite"):
        fml.log_partition(energy, start, random_state=0)


def test_mass_that_single_precision_cannot_reach_is_refused():
    with pytest.raises(fml.PoorProposalError, match="double precision"):
        fml.log_partition(lambda x: 0.85 * (1 - x).log(), d.Uniform(0.0, 1.0), random_state=0)
    start = d.Uniform(torch.zeros(()).double(), 1.0)
    assert_right(fml.log_partition(lambda x: 0.7 * (1 - x).log(), start, random_state=0), -math.log(0.3))


def test_seeded_calls_in_four_threads_agree_and_leave_the_global_generator_alone():
    def estimate(_):
        return fml.log_partition(lambda x: (x - 3).pow(4).sum(-1), d.StudentT(4.0, torch.zeros(2)), random_state=0)

    before = torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(estimate, range(4))) == {estimate(0)}
    assert torch.equal(torch.get_rng_state(), before)


def test_the_kernel_that_is_passed_in_makes_the_moves():
    moved = []

    def kernel(potential, points, tuning, rng):
        moved.append(len(points))
        return kernels.random_walk(potential, points, tuning, rng)

    assert_right(fml.log_partition(lambda x: (x - 9).square(), columns=1, kernel=kernel), math.log(math.pi) / 2)
    assert moved


def test_a_long_call_shows_its_progress(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("fml.runtime.PROGRESS_DELAY", 0)
    fml.log_partition(lambda x: x.sum(-1), domain=constraints.boolean, columns=3)
    assert "log Z: searching" in capsys.readouterr().err


def test_the_evidence_and_posterior_of_a_normal_model_match_its_conjugate_form():
    data = 50 + 3 * torch.randn(40)

    def log_likelihood(theta):
        return d.Normal(theta[:, :1], theta[:, 1:].rsqrt()).log_prob(data).sum(-1)

    result = fml.evidence(log_likelihood, [d.Normal(0.0, 100.0), d.Gamma(2.0, 2.0)], random_state=0)
    # Given the mean, the precision integrates out in closed form.
    means = torch.linspace(40, 60, 4001).double()
    rates = 2 + (data - means[:, None]).square().sum(1) / 2
    joint = math.lgamma(22) + 2 * math.log(2) - 22 * rates.log() - 40 * LOG_ROOT_2PI + d.Normal(0, 100).log_prob(means)
    assert_right(result, joint.logsumexp(0).item() + math.log(0.005))
    draws, posterior = result.sample(5000, random_state=0), joint.softmax(0)
    assert stats.kstest(draws[:, 0], lambda x: np.interp(x, means, posterior.cumsum(0))).pvalue > 0.001
    assert draws[:, 1].mean().item() == pytest.approx((posterior @ (22 / rates)).item(), rel=0.02)
    assert len(draws.unique(dim=0)) > 4950


def test_a_likelihood_that_raises_at_wild_parameters_still_has_its_evidence():
    data = torch.randn(20)

    def log_likelihood(log_scale):
        return d.Normal(0, log_scale.exp()).log_prob(data).sum(-1)

    grid, prior = torch.linspace(-3, 3, 6001).unsqueeze(-1), d.Normal(0.0, 5.0)
    truth = (log_likelihood(grid) + prior.log_prob(grid[:, 0])).logsumexp(0).item() + math.log(0.001)
    assert_right(fml.evidence(log_likelihood, prior, random_state=0), truth)
