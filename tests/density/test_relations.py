import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fml


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))


@pytest.mark.parametrize(
    "rule",
    [
        lambda t: t.a,
        lambda t: 3 * t.a - t.c + 1e3,
        lambda t: t.a.astype("f4") + t.b.astype("f4"),
        lambda t: np.exp(-t.b),
        lambda t: pd.cut(t.a, [-np.inf, -1, 0.5, np.inf], labels=["low", "middle", "high"]).cat.codes,
    ],
    ids=["a copy", "linear", "a rounded sum", "monotone", "bands"],
)
def test_a_dependent_column_is_restored(fit, table, rule, tmp_path):
    fit(table.assign(extra=rule)).save(tmp_path / "m.fml")
    model = fml.load(tmp_path / "m.fml")
    samples = model.sample(2000, random_state=0)
    assert list(model.kinds_.values()).count("derived") == len(model.rules_) == 1
    assert np.isclose(samples.extra, rule(samples), rtol=2e-3, atol=1e-4).mean() > 0.98
    kept = table.assign(extra=rule)
    assert (model.tail_probability(kept.assign(extra=kept.extra + 1)[:20]) < 0.01).all()
    assert (model.score_samples(kept.assign(extra=kept.extra + 1)) < model.score_samples(kept) - 3).mean() > 0.95


def test_a_total_and_a_product_of_prices_are_exact_to_the_cent(fit, rng):
    table = pd.DataFrame(
        {
            "price": rng.gamma(3, 5, 600).round(2) + 1,
            "items": 1 + rng.poisson(2, 600),
            "tip": rng.gamma(2, size=600).round(2),
        }
    )
    table = table.assign(cost=(table.price * table["items"]).round(2)).assign(total=lambda t: (t.cost + t.tip).round(2))
    samples = fit(table).sample(3000, random_state=0)
    assert samples.cost.equals((samples.price * samples["items"]).round(2))
    assert samples.total.equals((samples.cost + samples.tip).round(2))


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("form", ["whole", "without its first", "scattered"])
def test_one_hot_codes_stay_so(fit, rng, dtype, form):
    labels = pd.DataFrame({name: rng.choice(list("uvwxy"), 800) for name in "ab"})
    table = pd.get_dummies(labels, drop_first=form == "without its first", dtype=dtype).assign(z=rng.normal(size=800))
    table = table[sorted(table, key=lambda name: name[::-1])] if form == "scattered" else table
    samples = fit(table).sample(3000, random_state=0)
    assert samples.dtypes.equals(table.dtypes)
    for name in "ab":
        assert set(samples.filter(like=f"{name}_").sum(axis=1)) == set(table.filter(like=f"{name}_").sum(axis=1))


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("given", [None, "region"])
def test_a_town_keeps_its_region(fit, rng, gaps, given):
    towns = rng.integers(40, size=1500)
    table = pd.DataFrame(
        {"town": [f"t{k}" for k in towns], "region": [f"r{k % 4}" for k in towns], "x": rng.normal(towns % 4)}
    )
    table = table.mask(rng.random(table.shape) < gaps)
    samples = fit(table, given=given).sample(1 if given else 3000, random_state=0, given=table if given else None)
    assert samples.isna().mean().tolist() == pytest.approx(table.isna().mean().tolist(), abs=0.04)
    both = samples.dropna()
    assert (both.town.str[1:].astype(int) % 4 == both.region.str[1:].astype(int)).all()


def test_an_end_never_comes_before_its_start(fit, rng):
    def draw(count):
        start = rng.uniform(0, 1000, count)
        return pd.DataFrame({"start": start, "end": start + rng.exponential(size=count)})

    model = fit(draw(2000))
    samples = model.sample(20_000, random_state=0)
    assert stats.kstest(samples.end - samples.start, "expon").statistic < 0.04
    assert (samples.end > samples.start).all()
    assert model.score(draw(2000)) == pytest.approx(-np.log(1000) - 1, abs=0.05)


def test_a_loose_order_is_kept_and_the_density_still_integrates_to_one(fit, rng):
    rows = np.sort(rng.normal(size=(1000, 2)), axis=1)
    model, grid = fit(rows), np.mgrid[-6:6:0.02, -5.99:6:0.02].reshape(2, -1).T
    assert (np.diff(model.sample(20_000, random_state=0)) > 0).all()
    assert np.exp(model.score_samples(grid)).sum() * 0.02**2 == pytest.approx(1, abs=0.015)


def test_dates_keep_their_order_around_missing_cells(fit, rng):
    ordered = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=1000), "D"))
    table = pd.DataFrame({"ordered": ordered, "shipped": ordered + pd.to_timedelta(rng.poisson(2, 1000), "D")})
    samples = fit(table.mask(rng.random(table.shape) < 0.1)).sample(5000, random_state=0).dropna()
    assert (samples.shipped >= samples.ordered).all()
    assert (samples.shipped - samples.ordered).dt.days.mean() == pytest.approx(2, abs=0.6)


def test_independent_columns_get_no_rules(fit, rng):
    for rows in (10, 40, 300):
        table = np.c_[rng.normal(size=(rows, 15)).round(1), rng.poisson(1, (rows, 15)), rng.random((rows, 15)) < 0.3]
        assert fit(table, effort=0.1, correction=False).rules_ == []


@pytest.mark.filterwarnings("ignore:Constant")
def test_another_value_of_a_constant_given_column_is_an_error(fit, table):
    model = fit(table.assign(site=4), given=["site", "a"])
    assert model.sample(2, given={"site": 4, "a": 0.5}).site.tolist() == [4, 4]
    with pytest.raises(ValueError, match="site=5"):
        model.sample(2, given={"site": 5, "a": 0.5})


def test_groups_that_alternate_where_they_overlap_are_no_rule(fit, rng):
    group = np.arange(800) % 2
    table = pd.DataFrame({"group": group, "load": rng.normal(4.5 * group)})
    assert fit(table, effort=0.1).rules_ == fit(table, given="group", effort=0.1).rules_ == []
