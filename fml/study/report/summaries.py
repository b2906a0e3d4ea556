"""From tidy results to tables, charts and comparisons."""

import re
from collections.abc import Callable

import pandas as pd

from fml.study.plots import dot_chart
from fml.study.report.blocks import Chart, Finding, Section, Table, Verdict

RANGE = "The mean over seeds, and their range."
LINEAR = ("linear", "linear")

Better = str | None
"""Either "higher" or "lower"; None where neither is."""


def only(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    return results[results.metric == metric]


def by_seed(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One row per (dataset, seed), and one column per method."""
    return only(results, metric).pivot_table("value", ["dataset", "seed"], "method", sort=False)


def means(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One row per data set, and one column per method."""
    return by_seed(results, metric).groupby("dataset", sort=False).mean()


def summary(
    name: str,
    caption: str,
    rows: pd.DataFrame,
    *,
    index: str | list[str] = "method",
    columns: str = "dataset",
    better: Better = None,
    digits: int = 2,
    unranked: tuple[str, ...] = (),
) -> Table:
    """The mean and standard deviation over seeds. `unranked` rows, such as an oracle, are never bold."""
    mean = rows.pivot_table("value", index, columns, sort=False)
    if pd.api.types.is_numeric_dtype(mean.columns):
        mean = mean.sort_index(axis=1)
    spread = rows.pivot_table("value", index, columns, "std", sort=False).reindex_like(mean)
    ranked = mean.drop(index=list(unranked), errors="ignore") if unranked else mean
    best = None if better is None else ranked.eq(ranked.max() if better == "higher" else ranked.min())
    return Table(name, caption, mean, spread, None if best is None else best.reindex_like(mean).eq(True), digits)


def scores_table(name: str, caption: str, results: pd.DataFrame, metrics: list[str], digits: int = 2) -> list[Table]:
    """One row for each data set and method, and one column for each metric; nothing if the run has none of them."""
    rows = pd.concat([only(results, metric) for metric in metrics])
    return (
        [summary(name, caption, rows, index=["dataset", "method"], columns="metric", digits=digits)]
        if len(rows)
        else []
    )


def beats(
    claim: str,
    results: pd.DataFrame,
    metric: str,
    method: str,
    rivals: list[str],
    better: Better,
    unit: str = "",
    clearly: bool = False,
) -> list[Finding]:
    """Whether `method` has a better mean than the best of `rivals` on each data set; nothing if either is absent.

    With `clearly`, the lead must also be over twice its standard error across seeds.
    """
    sign = 1 if better == "higher" else -1
    scores = sign * by_seed(results, metric)
    rivals = [rival for rival in rivals if rival in scores]
    if method not in scores or not rivals:
        return []
    holds, parts = [], []
    for dataset, seeds in scores.groupby("dataset", sort=False):
        if seeds[rivals].notna().any(axis=None) and seeds[method].notna().any():
            rival = seeds[rivals].mean().idxmax()
            lead = (seeds[method] - seeds[rival]).dropna()
            holds.append(bool(lead.mean() > (2 * lead.sem() if clearly and len(lead) > 1 else 0)))
            parts.append(
                f"{dataset} {lead.mean():+.3g} over {rival} (ahead in {(lead > 0).sum()} of {len(lead)} seeds)"
            )
    return [Finding(claim, Verdict.of(holds), f"Lead{f' in {unit}' if unit else ''}: {'; '.join(parts)}.")]


def claim_on(
    claim: str, values: pd.Series | None, holds: Callable[[pd.Series], pd.Series], form: str, label: str = "Measured"
) -> list[Finding]:
    """A claim about one value per data set; nothing if the run has no such values."""
    if values is None or values.empty:
        return []
    return [Finding(claim, Verdict.of(holds(values)), f"{label}: {listing(values, form)}.")]


def listing(values: pd.Series, form: str) -> str:
    return ", ".join(f"{label} {value:{form}}" for label, value in values.dropna().items())


def default_section(experiment: str, results: pd.DataFrame) -> Section:
    """For an experiment with no section of its own: a table and a chart of each metric."""
    section = Section()
    for metric, rows in results.groupby("metric", sort=False):
        name = re.sub(r"[^\w.-]", "-", f"{experiment}-{metric}")
        section.blocks += [
            summary(name, str(metric), rows, digits=3),
            Chart(name, str(metric), dot_chart(rows, str(metric))),
        ]
    return section
