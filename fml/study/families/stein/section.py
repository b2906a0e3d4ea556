"""The Stein family's claims and tables."""

from functools import partial

import pandas as pd

from fml.study.report.blocks import Block, Chart, Section, folded
from fml.study.report.charts import dot_chart
from fml.study.report.summaries import scores_table, sweep_blocks
from fml.study.report.verdicts import Claim

PAPER = "Wang and Liu"
HARDER = ["gmm-vi-3d", "gmm-vi-20d", "gmm-vi-far"]
higher = partial(Claim, better="higher", method="nsvgd", rivals=["plain"], min_seeds=10)
more_modes = partial(higher, metric="modes_found", margin=0.25)
finds_more = partial(more_modes, control=more_modes("it finds more than EM from that start", rivals=["em"]))
clusters_better = partial(higher, metric="test_accuracy", margin=0.005, datasets=["mnist"])
REFINES = clusters_better("DEPICT improves on its k-means start", rivals=["kmeans"])
DETECTS = higher("its AUROC is over 0.9", "auroc", rivals=0.9, margin=0)
CLAIMS = {
    "stein-fit": [
        finds_more(
            "From a poor start, the Stein step helps a mixture to find its modes.", datasets=["gmm-fit"], source=PAPER
        ),
        finds_more(
            "The Stein step finds more modes on a grid, and in ten columns.", datasets=["gmm-fit-grid", "gmm-fit-10d"]
        ),
        higher(
            "From a poor start, the Stein step fits better than EM from k-means.",
            "log_likelihood",
            rivals=["em-kmeans"],
            margin=0.02,
        ),
    ],
    "stein-vi": [
        more_modes(
            "The Stein step finds modes that plain variational inference misses.",
            method="nsvgd-paper",
            datasets=["gmm-vi"],
            source=f"{PAPER}, appendix C",
            control=more_modes("it does so with the means alone repelling"),
        ),
        more_modes("Repelling the means alone finds more modes on three harder targets.", datasets=HARDER),
    ],
    "stein-clusters": [
        clusters_better(
            "From k-means, the Stein step improves deep clustering of MNIST.",
            source=f"{PAPER}, appendix B",
            control=REFINES,
        ),
    ],
    "stein-anomalies": [
        higher(
            "The Stein step improves anomaly detection on KDD Cup 1999.",
            "f1",
            margin=0.01,
            datasets=["kddcup"],
            source=PAPER,
            control=DETECTS,
        ),
        higher(
            "With sixteen Gaussians, the Stein step improves anomaly detection.",
            "f1",
            method="nsvgd-16",
            rivals=["plain-16"],
            margin=0.01,
            datasets=["kddcup"],
            control=DETECTS,
        ),
    ],
    "stein-proposal": [
        higher(
            "FML does better with a diversified mixture as its proposal.",
            "log_likelihood",
            rivals=["plain", "em-kmeans"],
            margin=0.02,
            min_seeds=5,
        ),
    ],
}


def fitting(results: pd.DataFrame) -> Section:
    caption = "The modes found, of those that there are, and the likelihood of new rows. Higher is better."
    return _section("stein-fit", caption, results, ["modes_found", "modes", "log_likelihood", "fit_seconds"])


def inference(results: pd.DataFrame) -> Section:
    caption = "Modes found, by the first α in place of the automatic one. Look for how wide the best range is."
    by_alpha = map(folded, sweep_blocks("stein-vi-alpha", caption, results, "modes_found", "alpha"))
    caption = "The modes found, of those that there are, and KL(q ‖ p), which a missed mode raises."
    return _section("stein-vi", caption, results, ["modes_found", "modes", "kl", "fit_seconds"], *by_alpha)


def clusters(results: pd.DataFrame) -> Section:
    caption = "Test accuracy, with one dot a seed. Separate clumps are starts that merged two classes, or did not."
    dots = Chart("stein-accuracy", caption, dot_chart(results, "test_accuracy"))
    caption = "Agreement of the clusters with the classes. In every column, 1 is best."
    return _section("stein-clusters", caption, results, ["test_accuracy", "accuracy", "nmi", "ari"], dots)


def anomalies(results: pd.DataFrame) -> Section:
    caption = "F1, with one dot a seed. Look at how much the seed matters, beside the method."
    dots = Chart("stein-f1", caption, dot_chart(results, "f1"))
    caption = (
        "Detection on the test rows, where 1 is best. For scale, DAGMM's paper gives an F1 of 0.937 on this protocol, "
        "and one run of a public port 0.961. We have no verified figures from the nonlinear SVGD paper's tables."
    )
    return _section("stein-anomalies", caption, results, ["f1", "precision", "recall", "auroc"], dots)


def proposal(results: pd.DataFrame) -> Section:
    caption = "Test log-likelihood of each mixture, and of the model that FML fits on it. Higher is better."
    return _section("stein-proposal", caption, results, ["proposal_log_likelihood", "log_likelihood"])


def _section(name: str, caption: str, results: pd.DataFrame, metrics: list[str], *blocks: Block) -> Section:
    findings = [claim.judge(results) for claim in CLAIMS[name]]
    return Section(findings, [scores_table(name, caption, results, metrics), *blocks])


SECTIONS = {
    "stein-fit": fitting,
    "stein-vi": inference,
    "stein-clusters": clusters,
    "stein-anomalies": anomalies,
    "stein-proposal": proposal,
}
