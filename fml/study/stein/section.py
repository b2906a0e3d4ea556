"""The Stein family's parts of the report."""

import pandas as pd

from fml.study.plots import dot_chart
from fml.study.report.blocks import Chart, Finding, Prose, Section
from fml.study.report.summaries import beats, by_seed, claim_on, means, only, scores_table, summary
from fml.study.results import sweep

DAGMM = (
    "For scale, DAGMM's paper reports an F1 of 0.937 on this protocol, and one run of a public port of it 0.961. "
    "We have no verified figures from the nonlinear SVGD paper's tables."
)


def fitting(results: pd.DataFrame) -> Section:
    findings = _finds_every_mode(results)
    for rival, name in (("plain", "without the Stein step"), ("em", "with EM from the same start")):
        claim = f"It finds more modes than are found {name}."
        findings += beats(claim, results, "modes_found", "nsvgd", [rival], "higher", "modes")
    claim = "It fits better than EM from scikit-learn's own start."
    findings += beats(claim, results, "log_likelihood", "nsvgd", ["em-kmeans"], "higher", "nats")
    caption = "Modes found, and the log-likelihood of new rows in nats."
    return Section(
        findings,
        [*scores_table("stein-fit", caption, results, ["modes_found", "modes", "log_likelihood", "fit_seconds"])],
    )


def inference(results: pd.DataFrame) -> Section:
    claim = "Its KL divergence is below that of plain variational inference."
    section = Section(_finds_every_mode(results) + beats(claim, results, "kl", "nsvgd", ["plain"], "lower", "nats"))
    caption = "Modes found, and KL(q ‖ p) in nats."
    section.blocks += scores_table("stein-vi", caption, results, ["modes_found", "modes", "kl", "fit_seconds"])
    swept = [sweep(results, metric, "alpha").assign(metric=metric) for metric in ("modes_found", "kl")]
    if len(rows := pd.concat(swept)):
        caption = "gmm-vi, by the first value of α in place of the automatic one."
        section.blocks.append(summary("stein-vi-alpha", caption, rows, index="metric", columns="alpha"))
    return section


def clusters(results: pd.DataFrame) -> Section:
    accuracy = means(results, "accuracy").get("nsvgd")
    findings = claim_on("The accuracy is at least 0.95.", accuracy, lambda value: value >= 0.95, ".3f")
    for claim, method, rival in (
        ("The Stein step clearly raises it.", "nsvgd", "plain"),
        ("DEPICT clearly improves on its graph-cut start.", "nsvgd", "graph-cut"),
        ("From the authors' start, it clearly improves on k-means.", "nsvgd-kmeans", "kmeans"),
    ):
        findings += beats(claim, results, "accuracy", method, [rival], "higher", clearly=True)
    metrics, caption = ["accuracy", "test_accuracy", "nmi", "ari"], "Agreement with the classes; 1 is best."
    return Section(
        findings, [*scores_table("stein-clusters", caption, results, metrics, 3), _dots(results, "accuracy")]
    )


def anomalies(results: pd.DataFrame) -> Section:
    findings = claim_on("F1 is at least 0.96.", means(results, "f1").get("nsvgd"), lambda f1: f1 >= 0.96, ".3f")
    for claim, rivals in (
        ("The Stein step clearly raises it.", ["plain"]),
        ("It clearly beats an isolation forest and FenchelDensity.", ["iforest", "iforest-raw", "fml"]),
    ):
        findings += beats(claim, results, "f1", "nsvgd", rivals, "higher", clearly=True)
    metrics, caption = ["precision", "recall", "f1", "auroc"], "On the test rows; 1 is best."
    table = scores_table("stein-anomalies", caption, results, metrics, 3)
    return Section(findings, [*table, Prose(DAGMM), _dots(results, "f1")])


def proposal(results: pd.DataFrame) -> Section:
    claim = "A diversified proposal gives FML a clearly higher test log-likelihood than either other mixture."
    caption = "Test log-likelihood in nats a row: of the proposal, and of the model that FML fits on it."
    return Section(
        beats(claim, results, "log_likelihood", "nsvgd", ["plain", "em-kmeans"], "higher", "nats", clearly=True),
        [*scores_table("stein-proposal", caption, results, ["proposal_log_likelihood", "log_likelihood"])],
    )


def _finds_every_mode(results: pd.DataFrame) -> list[Finding]:
    complete = by_seed(results, "modes_found").eq(by_seed(results, "modes")).groupby("dataset", sort=False).mean()
    claim = "Nonlinear SVGD finds every mode in at least nine seeds of ten."
    return claim_on(claim, complete.get("nsvgd"), lambda share: share >= 0.9, ".0%", "Seeds")


def _dots(results: pd.DataFrame, metric: str) -> Chart:
    return Chart(f"stein-{metric}", "One dot a seed.", dot_chart(only(results, metric), metric))


SECTIONS = {
    "stein-fit": fitting,
    "stein-vi": inference,
    "stein-clusters": clusters,
    "stein-anomalies": anomalies,
    "stein-proposal": proposal,
}
