"""The VAE family's parts of the report."""

import pandas as pd

from fml.study.plots import dot_chart, line_chart
from fml.study.report.blocks import Chart, Prose, Section, Table
from fml.study.report.summaries import LINEAR, beats, claim_on, means, only, scores_table, summary
from fml.study.results import sweep

PUBLISHED = pd.DataFrame(
    {"nll": [101.5, 103.7], "inception_score": [8.30, 8.08], "fid": [22.7, 24.3]},
    pd.Index(["fml", "vae"], name="method"),
)
PUBLISHED_CAPTION = (
    "Published for MNIST with 10 latents, from the authors' NeurIPS 2019 slides, with Table S3's networks."
)
NO_INCEPTION = "The standard Inception Score and FID were not computed: they need the optional `inception` extra."
INFORMATION = ["rate", "distortion", "model_information_lower", "model_rate", "active_units", "effective_share"]


def vae(results: pd.DataFrame) -> Section:
    nll, seconds, section = means(results, "nll"), means(results, "fit_seconds"), Section()
    if "fml" in nll:
        claim = "FML's test NLL on MNIST is at most 95 nats."
        section.findings += claim_on(claim, nll["fml"].filter(["mnist"]), lambda value: value <= 95, ".2f")
    if {"fml", "vae"} <= set(nll):
        claim = "FML is at least 3 nats better than the VAE."
        section.findings += claim_on(claim, nll["vae"] - nll["fml"], lambda lead: lead >= 3, ".2f", "Lead in nats")
    for claim, method, rival in (
        ("FML is no worse than IWAE with the same number of samples.", "fml", "iwae"),
        ("With one sample, FML is no worse than IWAE with four.", "fml-quick", "iwae"),
        ("Algorithm 1, as printed, is better than the VAE.", "fml-paper", "vae"),
    ):
        section.findings += beats(claim, results, "nll", method, [rival], "lower", "nats")
    if {"fml-quick", "iwae"} <= set(nll):
        claim = "With one sample, FML takes half of IWAE's time."
        section.findings += claim_on(claim, seconds["fml-quick"] / seconds["iwae"], lambda r: r <= 0.5, ".2f", "Share")

    standard = scores_table(
        "vae-inception", "The standard Inception Score and FID.", results, ["inception_score", "fid"]
    )
    section.blocks += [
        *scores_table(
            "vae-nll",
            "Test NLL in nats (lower is better), wall time, and the share of runs that diverged.",
            results,
            ["nll", "fit_seconds", "diverged"],
        ),
        *standard,
        Table("vae-published", PUBLISHED_CAPTION, PUBLISHED if standard else PUBLISHED[["nll"]]),
        Chart("vae-nll", "Test NLL, with one dot a seed.", dot_chart(only(results, "nll"), "test NLL")),
        *scores_table(
            "vae-information",
            "Section H's scores, in nats. The rate bounds the code's information about the data from above; the next "
            "pair bounds its information about the model's own samples from both sides.",
            results,
            INFORMATION,
        ),
        *scores_table(
            "vae-samples",
            "Samples scored by the workflow's own classifier. These cannot be compared with any published score.",
            results,
            ["classifier_is", "classifier_fid", "classifier_accuracy"],
        ),
    ]
    if not standard:
        section.blocks.append(Prose(NO_INCEPTION))
    return section


def ablation(results: pd.DataFrame) -> Section:
    section = Section()
    for variable, label in (("samples", "samples a row"), ("tau", "τ")):
        if len(rows := sweep(results, "validation_nll", variable)):
            caption, name = f"Validation NLL in nats, by {label}.", f"vae-ablation-{variable}"
            chart = line_chart(rows, variable, (label, "validation NLL"), scales=LINEAR)
            section.blocks += [
                summary(name, caption, rows, index=["dataset", "method"], columns=variable),
                Chart(name, caption, chart),
            ]
    if len(rows := sweep(results, "validation_nll", "samples")):
        claim = "The leave-one-out dual trains a better model than the paper's u-network."
        section.findings += beats(
            claim, results, f"validation_nll@samples={rows.samples.max():.0f}", "fml", ["fml-network"], "lower", "nats"
        )
    return section


SECTIONS = {"vae": vae, "vae-ablation": ablation}
