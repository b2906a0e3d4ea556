import pytest
import torch
from scipy import stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from torch import distributions as d
from torch.distributions import constraints

import fml
from fml.networks import mlp


def test_a_logistic_regression_with_badly_scaled_contexts(formula, device):
    context = torch.randn(2000, 4) * torch.tensor([1, 1, 100, 0.01])
    rows = d.Bernoulli(logits=context @ torch.tensor([1, -2, 0.01, 50])).sample()
    peer = LogisticRegression(C=1e12, fit_intercept=False, solver="newton-cholesky").fit(context.double(), rows)
    exact = torch.tensor(peer.coef_[0]).float()
    shares = (context @ exact).sigmoid()
    errors = (context.T * shares * (1 - shares) @ context).double().inverse().diag().sqrt()
    energy = formula(lambda m, x, s: -x[:, 0] * (s @ m.slopes), slopes=torch.zeros(4))
    fit = fml.fit_energy(energy, rows, context=context, domain=constraints.boolean, device=device, random_state=0)
    assert ((fit.energy.slopes.cpu() - exact).abs() < errors).all()
    assert fit.standard_errors["slopes"].cpu() == pytest.approx(errors, rel=0.15)
    assert fit.log_likelihood == pytest.approx(d.Bernoulli(shares).log_prob(rows).sum().item(), abs=2)
    assert fit.sample(4000, 0, context=context[:3]).mean((1, 2)).cpu() == pytest.approx(shares[:3], abs=0.04)


def test_a_poisson_regression_whose_rates_span_four_orders_of_magnitude(formula):
    context = torch.randn(2000, 2)
    rows = torch.poisson((1 + context @ torch.tensor([1.0, -0.5])).exp())
    peer = PoissonRegressor(alpha=0, tol=1e-8).fit(context.double(), rows)
    energy = formula(
        lambda m, x, s: (x[:, 0] + 1).lgamma() - x[:, 0] * (s @ m.slopes + m.level), slopes=[0, 0], level=0
    )
    fit = fml.fit_energy(energy, rows, context=context, domain=constraints.nonnegative_integer, random_state=0)
    assert ((fit.energy.slopes - torch.tensor(peer.coef_)).abs() < fit.standard_errors["slopes"]).all()
    # The last context lies far outside those that were fitted.
    contexts = torch.tensor([[0.0, 0.0], [-2.0, 1.0], [5.0, -3.0]])
    truth = d.Poisson((contexts @ fit.energy.slopes + fit.energy.level).exp())
    assert fit.log_prob(truth.mode, contexts) == pytest.approx(truth.log_prob(truth.mode), abs=0.05)
    assert fit.log_partition_given([0.0, 0.0]).value == pytest.approx(truth.rate[0].item(), abs=0.01)
    assert fit.sample(2000, 0, context=contexts).mean((1, 2)) == pytest.approx(truth.rate, rel=0.15)


@pytest.mark.parametrize("draws", [1, 4])
def test_few_draws_a_row_bias_naive_monte_carlo_and_not_the_fenchel_bound(draws, formula):
    context = 2 * torch.rand(8000, 1) - 1
    rows, precisions = context + 0.5 * torch.randn(8000, 1), {}
    for method in ("fml", "mc"):
        energy = formula(
            lambda m, x, s: m.log_precision.exp() * (x - m.slope * s).square() / 2, log_precision=0, slope=0
        )
        options = {"adapt": False, "solver": "stochastic", "proposal_samples": draws, "steps": 1500, "random_state": 0}
        fml.fit_energy(energy, rows, d.Normal(0.0, 1.5), method, context=context, **options)
        precisions[method] = energy.log_precision.exp().item()
    assert precisions["fml"] == pytest.approx(4, rel=0.06)
    assert precisions["mc"] > 8


def test_a_network_learns_a_conditional_density(formula):
    context = 6 * torch.rand(4000, 1) - 3
    truth = d.Normal(2 * context.sin(), 0.2 + 0.1 * context.abs())
    energy = formula(lambda m, x, s: m.network(torch.cat([x, s], 1)))
    energy.network = mlp(2, (48, 48), 1)
    options = {"domain": constraints.interval(-5, 5), "validation": (truth.sample(), context), "steps": 800}
    fit, rows = fml.fit_energy(energy, truth.sample(), context=context, random_state=0, **options), truth.sample()
    assert fit.log_prob(rows, context).mean() == pytest.approx(truth.log_prob(rows).mean().item(), abs=0.07)
    assert stats.kstest(truth.cdf(fit.sample(1, 0, context=context)[:, 0])[:, 0], "uniform").statistic < 0.05
    for mistake in (lambda: fit.log_partition, lambda: fit.sample(3), lambda: fit.log_prob(rows, context[:2])):
        with pytest.raises(ValueError, match="context"):
            mistake()
