import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_diabetes

from fml import FenchelDensity
from fml.density.grids import Grid, find_grid
from fml.density.rows import Rows
from fml.density.variables.warp import Warp

GAUSSIAN_ENTROPY = stats.norm.entropy()


def fit(table, **options):
    return FenchelDensity(random_state=0, **options).fit(table)


def step_of(cells):
    return find_grid(*np.unique(np.asarray(cells, dtype=float), return_counts=True)).step


@given(
    step=st.sampled_from([1, 5, 0.1, 0.25, 0.001, 2.54, 1 / 3, 1e-9, 1e6]),
    offset=st.sampled_from([0, 0.5, 1000]),
    levels=st.sampled_from([2, 3, 10, 300]),
    single=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_a_grid_is_found_in_any_units(step, offset, levels, single, seed):
    cells = (np.random.default_rng(seed).integers(levels, size=400) + offset) * step
    assert step_of(cells.astype(np.float32) if single else cells) == pytest.approx(step, rel=2e-4)


@given(rows=st.sampled_from([10, 30, 1000]), seed=st.integers(0, 1000), wild=st.sampled_from([0, 1e3, 1e12]))
def test_a_continuous_column_has_no_grid(rows, seed, wild):
    assert step_of(np.append(np.random.default_rng(seed).normal(size=rows), wild)) == 0


def test_grids_survive_imputed_cells_inflated_zeros_wild_cells_and_sparseness(rng):
    assert step_of(np.append(rng.normal(10, 1, 500).round(1), [9.233333, 10.05, 11.066667])) == 0.1
    assert step_of(np.append(np.zeros(5000), rng.gamma(2, 5, 200).round(2))) == 0.01
    assert step_of(np.append(np.zeros(5000), rng.gamma(2, 5, 200))) == 0
    assert step_of(np.append(rng.poisson(3, 500), 999_999_999)) == 1
    assert step_of(rng.uniform(0, 1e7, 100).round(2)) == 0.01


@given(st.floats(-1e200, 1e200))
def test_a_columns_map_inverts_and_its_slope_is_its_derivative(cell):
    warp = Warp.fit(np.sort(np.random.default_rng(0).gamma(2, size=300)), np.ones(300), 0, 300)
    cells, nudge = np.array([cell]), 1e-6 * max(1, abs(cell))
    assert warp.inverse(warp(cells)) == pytest.approx(cells, rel=1e-6, abs=1e-9)
    slope = (warp(cells + nudge) - warp(cells - nudge)) / (2 * nudge)
    assert warp.log_slope(cells) == pytest.approx(np.log(slope), abs=1e-3)


def test_a_discrete_table_scores_its_own_probabilities_and_samples_on_its_grid(rng):
    def draw(count):
        return pd.DataFrame({"count": rng.poisson(3, count), "flag": (rng.random(count) < 0.2).astype(int)})

    model, rows = fit(draw(5000)), draw(5000)
    truth = (stats.poisson.logpmf(rows["count"], 3) + stats.bernoulli.logpmf(rows.flag, 0.2)).mean()
    assert model.score(rows) == pytest.approx(truth, abs=0.08)
    samples = model.sample(10_000, random_state=0)
    assert samples.dtypes.tolist() == ["int64", "int64"]
    assert samples.mean().tolist() == pytest.approx([3, 0.2], abs=0.1)
    assert set(samples.flag) == {0, 1}
    assert samples["count"].min() == 0


def test_a_rounded_column_does_not_run_away(rng):
    rows = rng.normal(size=(4000, 2)).round(1)
    model = fit(rows[:2000])
    assert model.steps_ == {0: 0.1, 1: 0.1}
    assert model.score(rows[2000:]) == pytest.approx(-2 * GAUSSIAN_ENTROPY, abs=0.07)
    assert ((samples := model.sample(1000)) == samples.round(1)).all()


def test_inflated_zeros_come_back_as_zeros(rng):
    rows = np.column_stack([np.where(rng.random(2000) < 0.4, 0, rng.gamma(3, size=2000)), rng.normal(size=2000)])
    assert (fit(rows).sample(5000, random_state=0)[:, 0] == 0).mean() == pytest.approx(0.4, abs=0.05)


def test_rare_large_values_among_zeros_get_moderate_scores(rng):
    rare = np.arange(6000) < 24
    rows = np.column_stack([rare * rng.gamma(2, 3000, 6000).round(), rng.normal(size=6000)])
    assert fit(rows, effort=0.3).score(rows[rare]) > -80


def test_copies_of_a_row_are_never_on_both_sides_of_the_split(rng):
    table = np.tile(rng.normal(size=(200, 4)).round(2), (7, 1))
    rows = Rows.merged(table.T, np.ones(len(table)), [Grid(0.01)] * 4)
    training, held_out = (set(map(tuple, part.values.T)) for part in rows.split(0.15, rng))
    assert (len(training), len(held_out), training & held_out) == (170, 30, set())


def test_a_repeated_table_gives_the_same_model(rng):
    rows = rng.normal(size=(300, 3))
    assert fit(np.tile(rows, (10, 1))).score(rows) == pytest.approx(fit(rows).score(rows), abs=1e-4)


def test_a_constant_column_is_named_left_out_and_restored(rng):
    table = pd.DataFrame({"a": rng.normal(size=200), "version": 7, "b": rng.normal(size=200)})
    with pytest.warns(UserWarning, match="'version'"):
        model = fit(table)
    assert model.constant_columns_ == {"version": 7}
    assert model.score(table) == fit(table[["a", "b"]]).score(table)
    assert model.sample(3).version.tolist() == [7, 7, 7]


def test_heavy_tails(rng):
    rows = rng.standard_cauchy((6000, 2))
    assert fit(rows[:2000]).score(rows[2000:]) == pytest.approx(stats.cauchy.logpdf(rows[2000:]).sum(1).mean(), abs=0.1)


@pytest.mark.parametrize("wild", [1e3, 1e12, -1e300])
@pytest.mark.parametrize("count", [150, 2000])
def test_a_wild_row_does_not_harm_the_others(rng, wild, count):
    rows, fresh = rng.normal(size=(count, 3)), rng.normal(size=(3000, 3))
    clean = fit(rows).score(fresh)
    rows[0] = wild
    model = fit(rows)
    assert model.score(fresh) > clean - (0.05 + 20 / count)
    assert model.score_samples(rows).argmin() == 0


@pytest.mark.parametrize(
    ("scale", "shift", "dtype"), [(1, 0, np.float32), (1, 1e9, float), (1e-9, 0, float), (1e9, 0, float)]
)
def test_precision_offsets_and_scales(rng, scale, shift, dtype):
    rows = (rng.normal(size=(6000, 2)) * [scale, 1] + [shift, 0]).astype(dtype)
    model = fit(rows[:1500])
    assert model.score(rows[1500:]) == pytest.approx(-2 * GAUSSIAN_ENTROPY - np.log(scale), abs=0.06)
    assert ((model.sample(5000, random_state=0)[:, 0] - shift) / scale).std() == pytest.approx(1, abs=0.06)


def test_further_rows_get_finite_and_ever_lower_scores(rng):
    model = fit(rng.normal(size=(500, 3)) * [1e-9, 1, 1])
    scores = model.score_samples([[distance, distance, -distance] for distance in (10, 1e3, 1e9, 1e100, 1e308)])
    assert np.isfinite(scores).all()
    assert (np.diff([-30, *scores]) < 0).all()


def test_samples_of_a_skewed_table_are_never_absurd(rng):
    rows = rng.lognormal(size=(500, 4))
    assert abs(fit(rows).sample(100_000, random_state=0)).max() < 30 * rows.max()


def test_nearly_dependent_columns_and_dependent_given_columns_are_fitted(rng):
    first, noise, other = rng.normal(size=(3, 1000))
    close = np.column_stack([first, first + 1e-4 * noise])
    assert fit(close).score(close) == pytest.approx(-2 * GAUSSIAN_ENTROPY - np.log(1e-4), abs=0.3)
    indicators = np.column_stack([first > 0, first <= 0, other])
    assert fit(indicators, given=[0, 1]).score(indicators) == pytest.approx(-GAUSSIAN_ENTROPY, abs=0.1)


@pytest.mark.parametrize("cell", [np.inf, -np.inf])
def test_an_infinite_cell_is_named(rng, cell):
    table = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"], index=range(100, 120), dtype="Float64")
    table.loc[107, "b"] = cell
    with pytest.raises(ValueError, match=r"Row 107, column 'b': '-?inf' is infinite"):
        fit(table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.eye(5), "Too few rows: a density needs at least 8"),
        (np.ones((50, 2)), "every column is constant"),
        (pd.DataFrame({"name": list("abcdefghij")}), "every column is constant, given, an id"),
        (pd.DataFrame(np.eye(20)[:, :2], columns=["a", "a"]), "More than one column is named 'a'"),
        (np.broadcast_to(0.0, (10**8, 2)), "Too many rows"),
        (np.zeros((20, 201)), "Too many columns"),
    ],
)
def test_other_tables_without_a_density_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        fit(table)


@pytest.mark.parametrize("columns", [1, 3])
def test_rows_of_zeros_keep_their_share_and_nothing_is_negative(rng, columns):
    rows = rng.lognormal(size=(1000, columns)) * (np.arange(1000) >= 300)[:, None]
    samples = fit(rows).sample(20_000, random_state=0)
    assert (samples == 0).all(1).mean() == pytest.approx(0.3, abs=0.025)
    assert samples.min() == 0


def test_a_shared_value_and_the_density_beside_it_sum_to_one(rng):
    cells = np.where(rng.random(2000) < 0.3, 0, rng.gamma(3, size=2000))
    model, grid = fit(np.r_[cells, [np.nan] * 500][:, None]), np.arange(0.0005, 60, 0.001)
    zero, missing = np.exp(model.score_samples([[0], [np.nan]]))
    assert (zero, missing) == pytest.approx((0.24, 0.2), abs=0.025)
    assert zero + missing + np.exp(model.score_samples(grid[:, None])).sum() / 1000 == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("decimals", [None, 0])
def test_a_short_column_keeps_its_sign(rng, sign, decimals):
    rows = sign * (0.6 + rng.gamma(1.5, 10, (100, 2)))
    assert (sign * fit(rows if decimals is None else rows.round()).sample(20_000, random_state=0)).min() > 0


def test_evident_and_stated_bounds_hold(rng):
    table = pd.DataFrame(
        {
            "share": rng.beta(1, 1, 2000),
            "level": rng.uniform(10, 20, 2000),
            "free": rng.normal(size=2000).clip(-2.9, 3.5),
        }
    )
    samples = fit(table, bounds={"free": (-3, None)}).sample(100_000, random_state=0)
    assert (samples.min() >= [0, 10, -3]).all()
    assert (samples.max()[:2] <= [1, 20]).all()
    with pytest.raises(ValueError, match=r"column 'free'.* is outside the bounds"):
        fit(table, bounds={"free": (0, 1)})


def test_a_rare_flag_stays_rare(rng):
    rows = np.column_stack([rng.normal(size=(1000, 2)), np.arange(1000) < 2])
    assert 0.0007 < fit(rows).sample(50_000, random_state=0)[:, 2].mean() < 0.004


def test_a_scaled_two_valued_column_keeps_its_two_values():
    rows = load_diabetes().data
    assert set(fit(rows).sample(5000, random_state=0)[:, 1]) == set(rows[:, 1])


def test_weights_that_sum_to_one_are_as_good_as_unit_ones(rng):
    rows = rng.poisson(1.5, (2000, 2))
    model = FenchelDensity(random_state=0).fit(rows, sample_weight=np.full(2000, 1 / 2000))
    assert model.sample(20_000, random_state=0).min() == 0
    assert model.score(rows) == pytest.approx(fit(rows).score(rows), abs=0.01)


def test_a_flag_given_the_others_sums_to_one(rng):
    rows = rng.normal(size=(500, 3))
    rows[:, 2] = rows[:, 0] + rows[:, 2] > 0
    model = fit(rows, given=[0, 1])
    assert sum(np.exp(model.score_samples(np.c_[rows[:, :2], np.full(500, flag)])) for flag in (0, 1)) == pytest.approx(
        1
    )


def test_a_binary_table_has_true_probabilities(rng):
    rows = rng.random((3000, 8)) < rng.beta(0.5, 2, (3000, 1))
    every_row = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)
    assert np.exp(fit(rows).score_samples(every_row)).sum() == pytest.approx(1, abs=1e-3)


def test_a_wide_short_table_falls_back_towards_independence(rng):
    coins = rng.random((530, 100)) < 0.5
    assert fit(coins[:30]).score(coins[30:]) == pytest.approx(100 * np.log(0.5), abs=3)
    normals = rng.normal(size=(540, 60))
    assert fit(normals[:40]).score(normals[40:]) == pytest.approx(-60 * GAUSSIAN_ENTROPY, abs=6)
