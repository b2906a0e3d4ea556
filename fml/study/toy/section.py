"""The toy family's parts of the report."""

import numpy as np
import pandas as pd

from fml.study.plots import dot_chart, line_chart
from fml.study.report.blocks import Block, Chart, Finding, Section, Table, Verdict
from fml.study.report.normalisers import normaliser_section
from fml.study.report.summaries import RANGE, beats, claim_on, listing, means, only, summary
from fml.study.results import sweep
from fml.study.toy import published

ORACLE = ("exact-mle",)
RIVALS = ["mc", "nce", "sm", "ssm", "cd", "dde", "kef", "kde", "flow"]


def densities(results: pd.DataFrame) -> Section:
    section = Section(beats("FML learns a closer density than every rival.", results, "kl", "fml", RIVALS, "lower"))
    section.findings += claim_on(
        "Its consistency score is at least 0.90.", means(results, "consistency").get("fml"), lambda x: x >= 0.9, ".3f"
    )
    section.findings += claim_on(
        "Its log Z is within 0.01 of quadrature in every seed.",
        only(results, "log_z_error").query("method == 'fml'").groupby("dataset", sort=False).value.max(),
        lambda error: error <= 0.01,
        ".4f",
        "Largest error",
    )
    section.findings += _race(results)
    for metric, label, better in (("kl", "KL from the truth", "lower"), ("consistency", "Consistency", "higher")):
        smaller = [(f"{n:,.0f} rows", f"-n{n:.0f}", rows) for n, rows in sweep(results, metric, "n").groupby("n")]
        for size, suffix, rows in [("the most rows", "", only(results, metric)), *smaller]:
            caption = f"{label}, with {size}; {better} is better."
            section.blocks.append(
                summary(f"toy-{metric}{suffix}", caption, rows, better=better, digits=3, unranked=ORACLE)
            )
    section.blocks += [
        Table("toy-consistency-published", published.CONSISTENCY_CAPTION, published.CONSISTENCY, digits=3),
        summary("toy-fit-seconds", "Seconds to fit, with the most rows.", only(results, "fit_seconds")),
    ]
    return section + normaliser_section("toy-log-z", results, "fml")


def _race(results: pd.DataFrame) -> list[Finding]:
    """The shortest of FML's complete runs that matches contrastive divergence's full one."""
    fits = results.pivot_table("value", ["method", "dataset"], "metric", sort=False)
    if not {"fml", "cd"} <= set(results.method):
        return []
    lengths = [metric.removeprefix("kl") for metric in fits if metric == "kl" or metric.startswith("kl@steps=")]
    shares = {}
    for dataset, rival in fits.loc["cd"].iterrows():
        ours = fits.loc["fml", dataset]
        times = [ours[f"fit_seconds{length}"] for length in lengths if ours[f"kl{length}"] <= rival.kl]
        shares[dataset] = min(times, default=np.inf) / rival.fit_seconds
    claim = "It reaches contrastive divergence's final KL in a fifth of the time."
    return claim_on(claim, pd.Series(shares), lambda share: share <= 0.2, ".2f", "Share of the time (inf: never)")


def parameters(results: pd.DataFrame) -> Section:
    errors = means(results, "parameter_error")
    findings = beats(
        "FML's parameter error is lower than every rival's.", results, "parameter_error", "fml", RIVALS, "lower"
    )
    if {"fml", "exact-mle"} <= set(errors):
        claim = "It is at most 10% above exact maximum likelihood's."
        findings += claim_on(claim, errors["fml"] / errors["exact-mle"], lambda ratio: ratio <= 1.1, ".2f", "Ratio")
    scaled = results.assign(value=100 * results.value)
    return Section(
        findings,
        [
            summary(
                "toy-parameter-error",
                "Parameter error × 100; lower is better.",
                scaled,
                better="lower",
                unranked=ORACLE,
            ),
            Table("toy-parameter-error-published", published.PARAMETER_ERROR_CAPTION, published.PARAMETER_ERROR),
            Chart("toy-parameter-error", "Ours, with one dot a seed.", dot_chart(scaled, "error × 100", log=True)),
        ],
    )


def bias(results: pd.DataFrame) -> Section:
    rows = sweep(results, "distance_to_mle", "draws")
    fewest = rows.draws.min()
    claim = f"At m = {fewest:.0f}, FML ends nearer exact maximum likelihood than naive Monte Carlo."
    return Section(
        beats(claim, results, f"distance_to_mle@draws={fewest:.0f}", "fml", ["mc"], "lower"),
        _curves("toy-bias", rows, "draws", ("draws a step", "distance to exact MLE")),
    )


def consistency(results: pd.DataFrame) -> Section:
    rows = sweep(results, "parameter_error", "n")
    section = Section(blocks=[Chart("toy-error-against-n", RANGE, line_chart(rows, "n", ("rows", "parameter error")))])
    if rows.n.nunique() > 1:
        slopes = rows.groupby(["dataset", "method", "seed"], sort=False)[["n", "value"]].apply(_slope)
        slopes = slopes.rename("value").reset_index()
        section.blocks.append(summary("toy-slope", "The fitted slope of log error against log n.", slopes))
        section.findings += claim_on(
            "FML's error falls with a slope between -0.4 and -0.6.",
            slopes.query("method == 'fml'").groupby("dataset", sort=False).value.mean(),
            lambda slope: slope.between(-0.6, -0.4),
            ".2f",
            "Slope",
        )
    return section


def convergence(results: pd.DataFrame) -> Section:
    rows = sweep(results, "distance_to_mle", "step")
    claim = "Robbins-Monro steps end nearer exact maximum likelihood than a constant step."
    return Section(
        beats(claim, results, f"distance_to_mle@step={rows.step.max():.0f}", "fml", ["fml-constant"], "lower"),
        _curves("toy-convergence", rows, "step", ("step", "distance to exact MLE")),
    )


def samplers(results: pd.DataFrame) -> Section:
    worst = only(results, "mode_mass_error").query("method == 'fml'").groupby("dataset", sort=False).value.max()
    claim = "FML's sampler gives every mode its mass, to within 0.05, in every seed."
    findings = claim_on(claim, worst, lambda error: error <= 0.05, ".3f", "Largest error")
    for rival in ("amortised-svgd", "svgd"):
        claim = f"Its draws are closer to the target than those of {rival}, by energy distance."
        findings += beats(claim, results, "energy_distance", "fml", [rival], "lower")
    tables = (
        ("mode_mass_error", "The largest error in any mode's mass.", "lower", 3),
        ("modes_missed", "Modes that get less than half of their mass.", None, 1),
        (
            "energy_distance",
            "Energy distance to exact draws. SVGD's particles repel, so they can beat the floor.",
            "lower",
            4,
        ),
        (
            "excess_energy",
            "Mean energy above the target's: positive for blurred draws, negative for too sharp.",
            None,
            3,
        ),
        ("sampler_seconds", "Seconds to train and draw.", None, 1),
    )
    return Section(
        findings,
        [
            summary(f"toy-{metric}", caption, only(results, metric), better=better, digits=digits, unranked=("exact",))
            for metric, caption, better, digits in tables
        ],
    )


def dimension(results: pd.DataFrame) -> Section:
    rows = sweep(results, "kl_per_column", "columns")
    share = sweep(results, "effective_share", "columns").groupby(["dataset", "columns"], sort=False).value.mean()
    ours = rows.query("method == 'fml'").groupby(["dataset", "columns"], sort=False).value.mean()
    section = Section(blocks=_curves("toy-dimension", rows, "columns", ("columns", "KL a column")))
    section.blocks.append(
        Table("toy-effective-share", "log₁₀ of the share of draws that count.", np.log10(share).unstack(), digits=1)
    )
    if len(ours):
        works = ours <= 0.01
        evidence = f"It does in {works.sum()} of {len(works)} settings."
        if not works.all():
            evidence += f" It first fails where {share[~works].max():.1g} of the draws count."
        claim = "FML fits a Gaussian to within 0.01 nats a column, whatever the dimension and the proposal."
        section.findings.append(Finding(claim, Verdict.of(works), evidence))
    return section


def cost(results: pd.DataFrame) -> Section:
    tasks = {"fit": "fit", "score": "score 1,000 rows", "sample": "draw 1,000 rows"}
    section = Section()
    for task, words in tasks.items():
        if len(rows := sweep(results, f"{task}_seconds", "columns")):
            caption = f"Seconds to {words}, by the number of columns."
            section.blocks.append(summary(f"toy-cost-{task}", caption, rows, columns="columns", digits=3))
    fits = sweep(results, "fit_seconds", "columns")
    widest = fits[fits["columns"] == fits["columns"].max()].groupby("method", sort=False).value.mean()
    if "fml" in widest and len(rivals := widest.reindex(["sm", "cd", "dde"]).dropna()):
        evidence = (
            f"Their time over FML's, at {fits['columns'].max():.0f} columns: {listing(rivals / widest['fml'], '.1f')}."
        )
        claim = "A step of FML costs less than one of score matching, contrastive divergence or DDE."
        section.findings.append(Finding(claim, Verdict.of(rivals > widest["fml"]), evidence))
    return section


def _curves(name: str, rows: pd.DataFrame, x: str, labels: tuple[str, str]) -> list[Block]:
    caption = f"{labels[1][0].upper()}{labels[1][1:]}, by {labels[0]}."
    table = summary(name, caption, rows, index=["dataset", "method"], columns=x, digits=4)
    return [Chart(name, RANGE, line_chart(rows, x, labels)), table]


def _slope(rows: pd.DataFrame) -> float:
    return float(np.polyfit(np.log(rows.n), np.log(rows.value), 1)[0])


SECTIONS = {
    "toy": densities,
    "toy-parameters": parameters,
    "toy-bias": bias,
    "toy-consistency": consistency,
    "toy-convergence": convergence,
    "toy-samplers": samplers,
    "toy-dimension": dimension,
    "toy-cost": cost,
}
