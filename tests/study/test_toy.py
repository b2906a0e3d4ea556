import pytest
import torch
from scipy import stats

from fml.study.run import Case
from fml.study.toy.densities import measure
from fml.study.toy.parametric import estimate, exact_fit
from fml.study.toy.samplers import energy_distance


def case(dataset, method):
    return Case(dataset, method, 0, torch.device("cpu"))


@pytest.mark.parametrize("method", ["fml", "kef", "kde", "flow", "exact-mle"])
def test_each_kind_of_estimator_learns_the_banana(method):
    metrics, log_density = measure(case("banana", method), 2000, steps=200)
    assert 0 < metrics["kl"] < 0.08
    assert log_density.exp().mean() * 100 == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("dataset", ["rings", "river"])
def test_the_oracle_finds_the_truth_and_fml_finds_the_oracle(dataset):
    assert exact_fit(case(dataset, "exact-mle"), 50_000).distance() < 0.01
    oracle = exact_fit(case(dataset, "exact-mle"), 1000)
    assert estimate(case(dataset, "fml"), 1000, steps=600).distance(oracle.values()) < 0.006


def test_energy_distance_agrees_with_scipy():
    first, second = torch.randn(300, 1).double(), 2 * torch.rand(200, 1).double()
    assert energy_distance(first, second) == pytest.approx(stats.energy_distance(first[:, 0], second[:, 0]) ** 2)
