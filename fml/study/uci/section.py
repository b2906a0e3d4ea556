"""The UCI family's part of the report."""

import pandas as pd

from fml.study.plots import dot_chart
from fml.study.report.blocks import Chart, Prose, Section
from fml.study.report.normalisers import normaliser_section
from fml.study.report.summaries import beats, claim_on, means, only, summary
from fml.study.uci import METHOD_NOTES

PEERS = ["kde", "gmm", "gmm-paper", "maf", "nsf"]
COMPARISONS = (
    ("FenchelDensity scores test rows higher than every KDE, mixture and flow.", "fml", PEERS),
    ("Its Fenchel correction improves on its own proposal.", "fml", ["proposal"]),
    ("The paper's FML recipe beats every KDE, mixture and flow.", "fml-paper", PEERS),
    ("The paper's FML recipe beats NCE and DDE on the same potential.", "fml-paper", ["nce", "dde"]),
)
NO_PUBLISHED_TABLE = (
    "No published figures stand beside these: the supplement and the authors' slides give no UCI results."
)


def uci(results: pd.DataFrame) -> Section:
    likelihoods, seconds = (only(results, metric) for metric in ("log_likelihood", "fit_seconds"))
    findings = [
        finding
        for claim, method, rivals in COMPARISONS
        for finding in beats(claim, results, "log_likelihood", method, rivals, "higher", "nats")
    ]
    if {"fml", "nsf"} <= set((times := means(results, "fit_seconds")).columns):
        claim = "FenchelDensity fits at least twice as fast as a neural spline flow."
        findings += claim_on(claim, times["nsf"] / times["fml"], lambda ratio: ratio >= 2, ".1f", "Times as fast")
    section = Section(findings, [Prose("\n".join(f"- `{name}`: {METHOD_NOTES[name]}" for name in times.columns))])
    if len(likelihoods):
        caption = "Test log-likelihood in nats a row, in standardised units; higher is better."
        if lost := len(seconds) - len(likelihoods):
            caption += f" {lost} fits are left out, because neither estimate of their log Z could be trusted."
        section.blocks += [
            summary("uci-log-likelihood", caption, likelihoods, better="higher"),
            Prose(NO_PUBLISHED_TABLE),
            Chart(
                "uci-log-likelihood",
                "The same, with one dot a seed.",
                dot_chart(likelihoods, "test log-likelihood"),
            ),
        ]
    caption = "Seconds to fit, with validation and with the proposal where a method trains on one."
    section.blocks.append(summary("uci-fit-seconds", caption, seconds))
    return section + normaliser_section("uci-log-z", results, "fml-paper")


SECTIONS = {"uci": uci}
