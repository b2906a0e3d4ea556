import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal

from fml.fenchel import fenchel_bound, log_mean_exp

finite = st.floats(-20, 20)


@given(st.lists(finite, min_size=1, max_size=20), finite)
def test_the_bound_is_above_the_log_mean_and_tight_at_it(log_weights, dual):
    truth = math.log(sum(map(math.exp, log_weights)) / len(log_weights))
    log_weights = torch.tensor(log_weights, dtype=torch.float64)
    assert fenchel_bound(log_weights, log_weights.new_tensor(dual)) >= truth - 1e-9
    assert fenchel_bound(log_weights, log_weights.new_tensor(truth)).item() == pytest.approx(truth, abs=1e-9)
    assert log_mean_exp(log_weights).item() == pytest.approx(truth, abs=1e-9)


def test_each_context_has_its_own_dual():
    log_weights = torch.tensor([[0.0, 0.0], [2.0, 2.0]])
    assert fenchel_bound(log_weights, torch.tensor([0.0, 2.0])).tolist() == [0.0, 2.0]


@pytest.mark.parametrize("draws", [1, 4])
def test_the_minibatch_gradient_is_unbiased_and_the_naive_one_is_not(draws):
    # For a Gaussian energy, log Z = log σ + log √(2π), whose gradient in (μ, log σ) is (0, 1).
    parameters = torch.tensor([0.7, -0.2], dtype=torch.float64, requires_grad=True)
    proposal = Normal(torch.tensor(0.0, dtype=torch.float64), 2.0)
    rows = proposal.sample((400_000, draws))
    log_weights = -((rows - parameters[0]) / parameters[1].exp()).square() / 2 - proposal.log_prob(rows)
    log_z = parameters[1].detach() + math.log(2 * math.pi) / 2
    exact = torch.tensor([0.0, 1.0], dtype=torch.float64)

    (fenchel,) = torch.autograd.grad(fenchel_bound(log_weights, log_z).mean(), parameters, retain_graph=True)
    (naive,) = torch.autograd.grad(log_mean_exp(log_weights).mean(), parameters)
    assert (fenchel - exact).abs().max() < 0.01
    assert (naive - exact).abs().max() > 0.2
