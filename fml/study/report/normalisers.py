"""The table and verdicts of section M, for any experiment that recorded `check_normaliser`."""

import numpy as np
import pandas as pd

from fml.study.report.blocks import Finding, Section, Table, Verdict

LABELS = {
    "log_z_learned": "learned b",
    "log_z_importance": "importance",
    "log_z_importance_margin": "± importance",
    "log_z_hais": "HAIS",
    "log_z_hais_margin": "± HAIS",
    "log_z_quadrature": "quadrature",
}
LEARNED_TOLERANCE = 0.1


def normaliser_section(name: str, results: pd.DataFrame, paper_method: str) -> Section:
    rows = results[results.metric.isin(LABELS)]
    if not rows.metric.isin(["log_z_importance", "log_z_hais"]).any():
        return Section()
    fits = _fits(rows)
    first = fits.xs(rows.seed.min(), level="seed").dropna(axis=1, how="all").rename(columns=LABELS)
    caption = (
        "log Z of the first seed's models, with the half-widths of the 95% intervals. A dash is an estimate "
        "that the method does not learn, or that was refused because its weights were too uneven."
    )
    section = Section(blocks=[Table(name, caption, first, digits=3)])
    both = fits.dropna(subset=["log_z_importance", "log_z_hais"])
    if len(both):
        gap = (both.log_z_importance - both.log_z_hais).abs()
        agree = gap <= np.hypot(both.log_z_importance_margin, both.log_z_hais_margin)
        section.findings.append(
            Finding(
                "Importance sampling and HAIS agree on log Z within their intervals, in at least nine fits of ten.",
                Verdict.of([agree.mean() >= 0.9]),
                f"They agree in {agree.sum()} of {len(both)} fits, and differ by at most {gap.max():.3f}. "
                f"Fits in which one of them was refused: {len(fits) - len(both)}.",
            )
        )
    return section + Section(learned_normaliser(results, paper_method))


def learned_normaliser(results: pd.DataFrame, method: str) -> list[Finding]:
    fits = _fits(results[results.method == method])
    error = (fits.log_z_learned - fits[["log_z_importance", "log_z_hais"]].max(axis=1)).abs().dropna()
    if error.empty:
        return []
    evidence = (
        f"It is within {LEARNED_TOLERANCE} of a fresh estimate in {(error <= LEARNED_TOLERANCE).sum()} of {len(error)} "
        f"fits. The median gap is {error.median():.3f}, and the largest {error.max():.3f}."
    )
    return [
        Finding("FML's learned b is an accurate log Z (section M).", Verdict.of(error <= LEARNED_TOLERANCE), evidence)
    ]


def _fits(results: pd.DataFrame) -> pd.DataFrame:
    rows = results[results.metric.isin(LABELS)]
    return rows.pivot_table("value", ["dataset", "method", "seed"], "metric", sort=False).reindex(columns=list(LABELS))
