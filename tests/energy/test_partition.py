import math
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch
import zuko
from scipy import integrate, special, stats
from torch.distributions import Bernoulli, MultivariateNormal, Normal, Uniform

import fml
from fml.energy.weights import bounded_estimate, normal_estimate, tail_shape


def gaussian(mean, scale):
    return lambda rows: ((rows - mean) / scale).square().sum(-1) / 2


def gaussian_log_z(scale, columns):
    return columns * math.log(scale * math.sqrt(2 * math.pi))


def assert_close(estimate, truth, widest):
    margin = estimate.upper - estimate.value
    assert margin < widest
    assert abs(estimate.value - truth) < 2 * margin


@pytest.mark.parametrize("columns", [1, 2, 10, 50])
@pytest.mark.parametrize(
    ("method", "mean", "scale"), [("importance", 0.1, 0.9), ("hais", 1.0, 0.6), ("auto", 1.0, 0.6)]
)
def test_a_gaussians_normaliser(method, mean, scale, columns, device):
    proposal = Normal(torch.zeros(columns, device=device), 1.0)
    estimate = fml.log_partition(gaussian(mean, scale), proposal, method, adapt=False, chains=300, random_state=0)
    assert_close(estimate, gaussian_log_z(scale, columns), 0.15)


@pytest.mark.parametrize("columns", [1, 10, 50])
def test_hais_on_a_quartic_energy(columns):
    estimate = fml.log_partition(
        lambda rows: rows.pow(4).sum(-1), Normal(torch.zeros(columns), 1.0), "hais", adapt=False, chains=300
    )
    assert_close(estimate, columns * math.log(2 * special.gamma(1.25)), 0.15)


def test_hais_adapts_to_a_correlated_badly_scaled_target():
    factor = torch.tensor([[1.0, 0, 0], [0.99, 0.02, 0], [0, 0, 0.003]])
    target = MultivariateNormal(torch.ones(3), scale_tril=factor)
    assert_close(
        fml.log_partition(lambda x: 5 - target.log_prob(x), Normal(torch.zeros(3), 2.0), "hais", adapt=False), -5, 0.1
    )


@pytest.mark.parametrize("method", ["importance", "hais"])
def test_the_integral_is_over_the_proposals_support(method):
    truth = math.log(integrate.quad(lambda x: math.exp(-math.sqrt(x)), 0, 2)[0])
    assert_close(fml.log_partition(lambda x: x.sqrt().sum(-1), Uniform(0.0, 2.0), method), truth, 0.02)


def test_discrete_and_flow_proposals():
    spins = fml.log_partition(lambda rows: rows.sum(-1), Bernoulli(torch.full((6,), 0.5)))
    assert_close(spins, 6 * math.log(1 + math.exp(-1)), 0.02)
    assert_close(fml.log_partition(gaussian(0, 0.5), zuko.flows.MAF(2)()), gaussian_log_z(0.5, 2), 0.02)


def test_the_effective_sample_size_matches_its_closed_form():
    estimate = fml.log_partition(gaussian(0.8, 1), Normal(0.0, 1.0), "importance", adapt=False)
    assert estimate.effective_sample_size / estimate.samples == pytest.approx(math.exp(-0.64), rel=0.05)


@pytest.mark.parametrize(("method", "trials"), [("importance", 100), ("hais", 50)])
def test_the_interval_covers_about_95_times_in_100(method, trials):
    options = {"adapt": False, "samples": 2000, "chains": 200, "steps": 10}
    estimates = [fml.log_partition(gaussian(0.5, 0.7), Normal(0.0, 1.0), method, **options) for _ in range(trials)]
    covered = sum(estimate.lower <= gaussian_log_z(0.7, 1) <= estimate.upper for estimate in estimates)
    assert stats.binomtest(covered, trials, 0.95).pvalue > 0.001


def test_the_bounded_interval_covers_even_skewed_weights():
    weights = torch.distributions.Beta(0.3, 1.5)
    estimates = [bounded_estimate(lambda count: weights.sample((count,)).log(), 0.1) for _ in range(500)]
    assert np.mean([estimate.lower <= math.log(1 / 6) <= estimate.upper for estimate in estimates]) >= 0.95
    assert max(estimate.value - estimate.lower for estimate in estimates) <= 0.1


def two_far_modes(rows):
    return -torch.logaddexp(-gaussian(0, 1)(rows), -gaussian(12, 1)(rows))


@pytest.mark.parametrize(
    ("energy", "columns", "method"),
    [
        (gaussian(8, 1), 2, "importance"),
        (gaussian(0, 5), 1, "importance"),
        (gaussian(1, 0.5), 30, "importance"),
        (two_far_modes, 2, "importance"),
        (two_far_modes, 2, "hais"),
        (lambda rows: -rows.sum(-1), 2, "auto"),
        (lambda rows: rows.square().sum(-1).clamp_max(12) / 2, 2, "auto"),
    ],
    ids=["far", "narrow", "high-dimensional", "missed mode", "missed mode in HAIS", "linear", "flat tails"],
)
def test_a_poor_proposal_that_may_not_adapt_is_refused(energy, columns, method):
    with pytest.raises(fml.PoorProposalError, match=r"too poor|not integrable"):
        fml.log_partition(energy, Normal(torch.zeros(columns), 1.0), method, adapt=False, chains=200, steps=100)


@pytest.mark.parametrize("method", ["importance", "hais"])
def test_a_nan_energy_is_named(method):
    with pytest.raises(ValueError, match="NaN"):
        fml.log_partition(lambda rows: rows.log().sum(-1), Normal(0.0, 1.0), method)


@pytest.mark.parametrize("shape", [-0.3, 0.3, 0.9])
def test_the_tail_shape_of_pareto_weights(shape):
    weights = stats.genpareto.rvs(shape, size=400_000, random_state=0)
    assert tail_shape(torch.tensor(np.log(weights))) == pytest.approx(shape, abs=0.1)


@pytest.mark.parametrize("shape", [0.1, 0.3, 0.5, 0.6, 0.7])
def test_pareto_weights_are_covered_or_refused(shape):
    covered = []
    for log_weights in -shape * torch.rand(400, 1000).double().log():
        with suppress(fml.PoorProposalError):
            estimate = normal_estimate(log_weights, "importance")
            covered.append(estimate.lower <= -math.log(1 - shape) <= estimate.upper)
    assert covered.count(False) <= 0.06 * 400
    assert len(covered) > 250 if shape < 0.4 else len(covered) < 40


TENSORFLOW_AIS = """
import numpy as np, tensorflow as tf, tensorflow_probability as tfp
tf.random.set_seed(0)
proposal = tfp.distributions.MultivariateNormalDiag(tf.zeros(4), 2 * tf.ones(4))
def target(x):
    return -tf.reduce_sum(x**2, -1) / 4 - tf.reduce_sum((x[:, 1:] - x[:, :-1]**2 / 2)**2, -1)
def kernel(log_prob):
    return tfp.mcmc.HamiltonianMonteCarlo(log_prob, step_size=0.25, num_leapfrog_steps=4)
anneal = tf.function(lambda: tfp.mcmc.sample_annealed_importance_chain(
    500, proposal.log_prob, target, proposal.sample(2000), kernel)[1])
print(np.log(np.exp(anneal().numpy()).mean()))
"""


def test_hais_agrees_with_tensorflow_probability():
    def energy(rows):
        return rows.square().sum(-1) / 4 + (rows[:, 1:] - rows[:, :-1].square() / 2).square().sum(-1)

    theirs = subprocess.run([sys.executable, "-c", TENSORFLOW_AIS], capture_output=True, text=True, check=True)
    ours = fml.log_partition(energy, Normal(torch.zeros(4), 2.0), "hais", adapt=False, chains=2000)
    assert ours.value == pytest.approx(float(theirs.stdout), abs=0.08)
