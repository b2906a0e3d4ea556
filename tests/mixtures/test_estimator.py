import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import multivariate_normal
from sklearn.utils.estimator_checks import check_estimator

import fml

MODES = np.linspace(-20, 20, 5)


def on_a_line(seed):
    random = np.random.default_rng(seed)
    return random.choice(MODES, (1500, 1)) + random.normal(size=(1500, 1)), random.uniform(-5, 5, (5, 1))


@pytest.mark.parametrize("unit", [1.0, 1e-8, 1e8])
def test_every_mode_is_found_from_a_poor_start_in_any_units(unit):
    rows, start = on_a_line(0)
    model = fml.DiversifiedGaussianMixture(5, means_init=unit * start, random_state=0).fit(unit * rows)
    assert np.sort(model.means_[:, 0]) / unit == pytest.approx(MODES, abs=0.2)
    assert model.covariances_.ravel() / unit**2 == pytest.approx(np.ones(5), abs=0.25)
    assert model.score(unit * rows) == pytest.approx(-np.log(5 * unit) - np.log(2 * np.pi * np.e) / 2, abs=0.06)


def test_scores_and_samples_follow_the_fitted_parameters():
    random = np.random.default_rng(0)
    rows = np.concatenate(
        [random.multivariate_normal([0, 0], [[1, 9], [9, 100]], 1500), random.normal(60, 2, (500, 2))]
    )
    table = pd.DataFrame(rows, columns=["a", "b"])
    model = fml.DiversifiedGaussianMixture(2, random_state=0).fit(table)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    density = sum(weight * multivariate_normal(mean, covariance).pdf(rows) for weight, mean, covariance in parts)
    assert model.score_samples(table) == pytest.approx(np.log(density))
    assert np.sort(np.bincount(model.predict(table))).tolist() == [500, 1500]
    drawn = model.sample(100_000, random_state=1)
    assert np.cov(drawn[drawn[:, 0] < 30].T) == pytest.approx(np.cov(rows[:1500].T), rel=0.03)
    assert (drawn[:1000, 0] < 30).mean() == pytest.approx(0.75, abs=0.05)


def test_repeated_rows_and_a_constant_column_stay_finite():
    rows = np.repeat([[0.0, 7.0], [1.0, 7.0], [2.0, 7.0]], 30, 0)
    model = fml.DiversifiedGaussianMixture(3, random_state=0).fit(rows)
    assert np.sort(model.means_[:, 0]) == pytest.approx([0, 1, 2], abs=1e-6)
    assert np.isfinite(model.score(rows))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"alpha": -1}, "alpha must be"), ({"means_init": [[0.0]]}, r"shaped \(2, 1\)"), ({"reg_covar": 0}, "positive")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fml.DiversifiedGaussianMixture(2, **options).fit(on_a_line(0)[0])


def test_it_is_a_scikit_learn_estimator():
    outcomes = check_estimator(fml.DiversifiedGaussianMixture(steps=3), on_fail=None, on_skip=None)
    assert [outcome["check_name"] for outcome in outcomes if outcome["status"] == "failed"] == []


def test_a_seeded_mixture_samples_reproducibly_and_no_mixture_touches_the_global_generators():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    before = torch.get_rng_state(), np.random.get_state()[1:3]  # noqa: NPY002
    first, again, unseeded = (
        fml.DiversifiedGaussianMixture(2, steps=5, random_state=seed).fit(rows).sample(5) for seed in (0, 0, None)
    )
    assert (first == again).all()
    assert (first != unseeded).all()
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])  # noqa: NPY002
