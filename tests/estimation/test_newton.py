"""Default fits of small models, against exact maximum likelihood."""

import math

import numpy as np
import pytest
import torch
from scipy import optimize, special, stats
from torch import distributions as d
from torch.distributions import constraints

import fml
from fml.data.exact_models import Ising, instance


def assert_within_an_error(fit, **exact):
    for name, value in exact.items():
        assert ((getattr(fit.energy, name).cpu() - value).abs() < fit.standard_errors[name].cpu()).all()


@pytest.mark.parametrize(
    ("kind", "size"), [("ising", 8), ("potts", 4), ("non-negative", 20), ("von-mises", 10), ("bingham", 10)]
)
def test_estimates_errors_and_log_z_match_exact_maximum_likelihood(kind, size, device):
    model, theta = truth = instance(kind, size)
    rows = truth.sample(2000, 0)
    exact = model.maximum_likelihood(rows, theta)
    errors = (model.information(exact).inverse().diagonal() / len(rows)).sqrt()
    fit = fml.fit_energy(model, rows, domain=model.domain, device=device, random_state=0)
    found = model.cpu().theta.detach().double()
    assert ((found - exact).abs() < errors).all()
    assert fit.standard_errors["theta"].cpu() == pytest.approx(errors, rel=0.15)
    assert fit.log_partition.value == pytest.approx(model.log_partition(found).item(), abs=0.02)
    log_likelihood = (model.statistics(rows.double()) @ found - model.log_partition(found)).sum().item()
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=4 * fit.log_likelihood_error + 0.1)
    assert fit.aic == pytest.approx(2 * len(theta) - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(math.log(2000) * len(theta) - 2 * fit.log_likelihood)


@pytest.mark.parametrize(
    "options",
    [
        {"proposal": d.Uniform(torch.full((10,), -math.pi), math.pi)},
        {"proposal": d.VonMises(torch.zeros(10), 5.0)},
        {"proposal": d.VonMises(torch.zeros(10), 5.0), "adapt": False},
        {"domain": fml.circle},
    ],
    ids=["a box", "a good proposal", "a good fixed proposal", "no proposal"],
)
def test_a_von_mises_concentration_in_ten_columns(options, formula):
    rows = d.VonMises(0.0, 6.0).sample((2000, 10))
    exact = [
        optimize.brentq(lambda k, m=m: special.i1(k) / special.i0(k) - m, 1, 20) for m in rows.cos().mean(0).numpy()
    ]
    energy = formula(lambda m, x: -x.cos() @ m.k, k=torch.full((10,), 0.0 if options.get("adapt", True) else 4.0))
    fit = fml.fit_energy(energy, rows, random_state=0, **options)
    assert_within_an_error(fit, k=torch.tensor(exact))
    draws = fit.sample(2000, random_state=0)
    assert draws.abs().max() <= math.pi
    assert draws.cos().mean(0) == pytest.approx(rows.cos().mean(0), abs=0.012)


def test_one_coupling_of_an_ising_model_from_fair_coins_and_its_samples(formula):
    grid = Ising(6)
    direction = torch.cat([torch.ones(60), torch.zeros(36)]).double()
    rows = grid.sample(0.4 * direction, 2000, torch.Generator().manual_seed(0))
    agreement = (grid.statistics(rows.double()) @ direction).mean().item()
    exact = optimize.minimize_scalar(lambda j: grid.log_partition(j * direction).item() - j * agreement, (0.3, 0.5)).x
    energy = formula(lambda m, x: -m.coupling * grid.statistics(x)[:, :60].sum(-1), coupling=0.0)
    fit = fml.fit_energy(energy, rows, d.Bernoulli(torch.full((36,), 0.5)), random_state=0)
    assert_within_an_error(fit, coupling=exact)
    assert len(fit.sample(2000, random_state=0).unique(dim=0)) == pytest.approx(len(rows.unique(dim=0)), abs=25)


def test_a_non_negative_graphical_model_is_no_worse_than_score_matching(formula):
    model, theta = truth = instance("non-negative", 20)
    precision = theta[1:40:2].diag() + theta[40:].diag(1) + theta[40:].diag(-1)
    rows, errors = truth.sample(2000, 0), {}
    for method in ("fml", "ssm"):
        energy = formula(lambda m, x: (x @ m.k * x).sum(-1) / 2 - x @ m.b, k=torch.eye(20), b=torch.zeros(20))
        fml.fit_energy(energy, rows, method=method, domain=model.domain, random_state=0)
        errors[method] = ((energy.k + energy.k.T) / 2 - precision).norm()
    assert errors["fml"] < errors["ssm"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: torch.randn(500, 3) * torch.tensor([1e3, 1e-3, 1]) + torch.tensor([1e4, 0.5, -50]),
        lambda: 1e-4 * torch.randn(500, 3),
        lambda: torch.randn(8, 3),
        lambda: 0.1 * torch.randn(2000, 3) + 5 * (torch.rand(2000, 3) > 0.5),
        lambda: d.StudentT(2.5).sample((2000, 3)),
    ],
    ids=["wild scales", "tiny", "eight rows", "two clusters", "heavy tails"],
)
def test_a_gaussian_from_a_poor_start_on_data_that_are_not_like_it(draw, formula):
    rows, start = draw(), torch.zeros(3)
    energy = formula(lambda m, x: ((x - m.mean) / m.log_scale.exp()).square().sum(-1) / 2, mean=start, log_scale=start)
    fit = fml.fit_energy(energy, rows, random_state=0)
    assert_within_an_error(fit, mean=rows.mean(0), log_scale=rows.std(0, correction=0).log())
    assert fit.standard_errors["mean"] == pytest.approx(rows.std(0, correction=0) / math.sqrt(len(rows)), rel=0.1)
    assert fit.standard_error_of(lambda m: m.log_scale.exp()) == pytest.approx(
        rows.std(0, correction=0) / math.sqrt(2 * len(rows)), rel=0.15
    )


def test_a_cholesky_factor_of_nearly_collinear_columns(formula):
    rows = torch.randn(2000, 6) * torch.tensor([5, 3, 2, 1, 1, 0.005]) @ torch.linalg.qr(torch.randn(6, 6)).Q
    energy = formula(lambda m, x: (x @ m.factor.tril()).square().sum(-1) / 2, factor=torch.eye(6))
    fml.fit_energy(energy, rows, random_state=0)
    assert (rows @ energy.factor.detach().tril()).std(0) == pytest.approx(torch.ones(6), abs=0.02)


def test_a_weibull_is_not_taken_for_the_frechet_that_a_negative_shape_gives(formula):
    rows = d.Weibull(100.0, 3.0).sample((2000, 1))
    shape, _, scale = stats.weibull_min.fit(rows[:, 0].double().numpy(), floc=0)
    energy = formula(lambda m, x: (x / m.log_scale.exp()) ** m.shape - (m.shape - 1) * x.log(), log_scale=0, shape=1)
    fit = fml.fit_energy(energy, rows, domain=constraints.positive, random_state=0)
    assert_within_an_error(fit, shape=shape, log_scale=math.log(scale))


def test_rounded_rows_that_lie_on_the_edge_of_the_domain():
    model, theta = truth = instance("non-negative", 10)
    rows = truth.sample(2000, 0).round(decimals=1)
    exact = model.maximum_likelihood(rows, theta)
    assert_within_an_error(fml.fit_energy(model, rows, domain=model.domain, random_state=0), theta=exact)


def test_a_support_that_only_its_proposal_can_serve(formula):
    rows = d.Multinomial(6, torch.tensor([0.2, 0.3, 0.5])).sample((500,))
    energy = formula(lambda m, x: (x + 1).lgamma().sum(-1) - x[:, 1:] @ m.logits, logits=torch.zeros(2))
    fit = fml.fit_energy(energy, rows, d.Multinomial(6, torch.ones(3)), random_state=0)
    assert_within_an_error(fit, logits=(rows.mean(0)[1:] / rows.mean(0)[0]).log())
    assert (fit.sample(100).sum(1) == 6).all()


def test_double_precision_as_the_default(formula):
    torch.set_default_dtype(torch.float64)
    try:
        rows = torch.stack([torch.randn(500), torch.randint(3, (500,))], 1)
        energy = formula(lambda m, x: (x[:, 0] - m.mean).square() / 2, mean=0).double()
        fit = fml.fit_energy(energy, rows, domain=[constraints.real, constraints.integer_interval(0, 2)])
        assert fit.log_partition.value == pytest.approx(math.log(3 * math.sqrt(2 * math.pi)), abs=0.01)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_within_an_error(fit, mean=rows[:, 0].mean())


def test_columns_of_different_kinds(formula):
    flag = (torch.rand(3000) < 0.3).float()
    waits, shares, counts = (
        d.Exponential(2.0).sample((3000,)),
        d.Beta(3.0, 1.0).sample((3000,)),
        torch.poisson(4 + 0 * flag),
    )
    rows = torch.stack([flag, waits, shares, counts], 1)
    energy = formula(
        lambda m, x: torch.stack([x[:, 0], x[:, 1], x[:, 2].log(), x[:, 3]], 1) @ m.theta + (x[:, 3] + 1).lgamma(),
        theta=torch.zeros(4),
    )
    domain = [constraints.boolean, constraints.positive, constraints.unit_interval, constraints.nonnegative_integer]
    exact = [-flag.mean().logit(), 1 / waits.mean(), 1 + 1 / shares.log().mean(), -counts.mean().log()]
    assert_within_an_error(fml.fit_energy(energy, rows, domain=domain, random_state=0), theta=torch.stack(exact))


def test_mass_that_hides_in_another_phase_is_found(formula):
    """The data are all of one phase of a mean-field magnet. The model has the opposite phase too."""
    rows = (torch.rand(2000, 40) < 0.9 + 0.05 * torch.randn(2000, 1)).float()

    def statistics(ups):
        return torch.stack([2 * ups - 40, (2 * ups - 40) ** 2 / 40], -1)

    table, mean = statistics(torch.arange(41).double()).numpy(), statistics(rows.sum(1).double()).mean(0).numpy()
    ways = stats.binom(40, 0.5).logpmf(np.arange(41))
    exact = optimize.fmin(lambda t: special.logsumexp(table @ t + ways) - mean @ t, [0.1, 0.5], disp=False, ftol=1e-9)
    energy = formula(lambda m, x: -statistics(x.sum(-1)) @ m.theta, theta=torch.zeros(2))
    assert_within_an_error(
        fml.fit_energy(energy, rows, domain=constraints.boolean, random_state=0), theta=torch.tensor(exact)
    )


def test_equal_components_leave_their_saddle(formula):
    rows = torch.randn(1000, 1) + 6 * (torch.rand(1000, 1) > 0.5)
    energy = formula(lambda m, x: -(-(x - m.means).square() / 2).logsumexp(-1), means=torch.zeros(2))
    fml.fit_energy(energy, rows, random_state=0)
    assert sorted(energy.means.tolist()) == pytest.approx([0, 6], abs=0.2)


def test_parameters_that_the_data_do_not_identify_are_named(formula):
    rows = torch.cat([(torch.rand(1000, 2) < 0.3).float(), torch.zeros(1000, 1)], 1)
    energy = formula(
        lambda m, x: x @ m.theta + m.twin * x[:, 0] + m.level + m.held * x[:, 1],
        theta=torch.zeros(3),
        twin=0,
        level=0,
        held=0,
    )
    energy.held.requires_grad_(False)
    fit = fml.fit_energy(energy, rows, domain=constraints.boolean, random_state=0)
    assert fit.unidentified == ["theta[0]", "theta[2]", "twin", "level"]
    exact = 1 / math.sqrt(1000 * 0.21)
    assert fit.standard_errors["theta"].tolist() == pytest.approx([math.inf, exact, math.inf], rel=0.1)
    assert fit.standard_errors["held"] == 0
    assert fit.standard_error_of(lambda m: m.theta[0] + m.twin).item() == pytest.approx(exact, rel=0.1)
    assert "The data do not identify: theta[0], theta[2], twin, level." in fit.summary()


def test_the_monte_carlo_error_is_in_the_standard_error(formula, monkeypatch):
    monkeypatch.setattr("fml.estimation.newton.MAX_POOL", 5000)
    rows = (torch.rand(20_000, 1) < 0.3).float()
    fits = [
        fml.fit_energy(
            formula(lambda m, x: -m.logit * x, logit=0.0), rows, domain=constraints.boolean, random_state=seed
        )
        for seed in range(12)
    ]
    expected = math.sqrt((1 / 20_000 + 1 / 5000) / 0.21)
    assert fits[0].standard_errors["logit"].item() == pytest.approx(expected, rel=0.1)
    assert np.std([fit.energy.logit.item() for fit in fits]) == pytest.approx(expected, rel=0.5)


def test_an_energy_that_branches_on_its_rows_still_gets_its_errors(formula):
    rows = torch.randint(3, (300, 1))
    energy = formula(lambda m, x: m.theta * (x[:, 0] == 2) if x.max() >= 0 else None, theta=0.0)
    fit, share = fml.fit_energy(energy, rows, d.Categorical(torch.ones(3)), random_state=0), (rows == 2).double().mean()
    assert_within_an_error(fit, theta=-(2 * share / (1 - share)).log())
    assert fit.standard_errors["theta"].item() == pytest.approx(float(300 * share * (1 - share)) ** -0.5, rel=0.1)


@pytest.mark.parametrize("powers", [[1], [1, 2, 3]])
def test_a_family_with_no_integrable_fit_is_refused_and_put_back(powers, formula):
    energy = formula(lambda m, x: x ** torch.tensor(powers) @ m.theta, theta=torch.ones(len(powers)))
    with pytest.raises(fml.NotIntegrableError):
        fml.fit_energy(energy, d.Gamma(4.0, 1.0).sample((1000, 1)), random_state=0)
    assert (energy.theta == 1).all()


def test_a_fixed_proposal_that_is_too_poor_is_refused_at_the_last_good_state(formula, monkeypatch):
    monkeypatch.setattr("fml.estimation.newton.MAX_POOL", 50_000)
    energy, rows = formula(lambda m, x: -m.k * x.cos().sum(-1), k=0.0), d.VonMises(0.0, 6.0).sample((500, 10))
    with pytest.raises(fml.PoorProposalError, match="weights are degenerate"):
        fml.fit_energy(energy, rows, d.Uniform(torch.full((10,), -math.pi), math.pi), adapt=False, random_state=0)
    assert 0 < energy.k < 6


def test_a_fit_that_runs_out_of_rounds_names_the_gap(formula, monkeypatch):
    monkeypatch.setattr("fml.estimation.newton.MAX_ROUNDS", 1)
    energy = formula(lambda m, x: m.precision * (x - 2).square() / 2, precision=1.0)
    with pytest.raises(fml.NotConvergedError, match=r"gap remains.*widest for precision"):
        fml.fit_energy(energy, torch.randn(500, 1), d.Normal(2.0, 3.0), adapt=False)
