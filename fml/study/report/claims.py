"""The papers' own claims, and whether this run bears each one out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import pandas as pd

from fml.study.report.blocks import Finding, Verdict
from fml.study.report.normalisers import learned_normaliser
from fml.study.report.summaries import Better, beats, by_seed, claim_on
from fml.study.results import sweep

Test = Callable[[pd.DataFrame], list[Finding]]


class Outcome(StrEnum):
    YES = "reproduced"
    NO = "not reproduced"
    UNTESTED = "not tested at this scale"


@dataclass(frozen=True)
class Claim:
    text: str
    experiment: str
    test: Test
    needs: str = ""
    """What only the paper scale has. Below it, the evidence is shown but settles nothing."""


@dataclass(frozen=True)
class Judged:
    claim: Claim
    outcome: Outcome
    evidence: str


def _leads(metric: str, method: str, rivals: list[str], better: Better, dataset: str | None = None) -> Test:
    def test(results: pd.DataFrame) -> list[Finding]:
        rows = results if dataset is None else results[results.dataset == dataset]
        return beats("", rows, metric, method, rivals, better, metric, clearly=True)

    return test


def _unbiased(results: pd.DataFrame) -> list[Finding]:
    fewest = sweep(results, "distance_to_mle", "draws").draws.min()
    return beats("", results, f"distance_to_mle@draws={fewest:.0f}", "fml", ["mc"], "lower", "distance", clearly=True)


def _consistent(results: pd.DataFrame) -> list[Finding]:
    errors = sweep(results, "parameter_error", "n").query("method == 'fml'").pivot_table("value", "dataset", "n")
    if errors.shape[1] < 2:
        return []
    fewest, most = errors.columns[[0, -1]]
    label = f"Error with {most:,.0f} rows over that with {fewest:,.0f}"
    return claim_on("", errors[most] / errors[fewest], lambda ratio: ratio < (fewest / most) ** 0.25, ".2f", label)


def _covers_modes(results: pd.DataFrame) -> list[Finding]:
    found = by_seed(results[results.dataset == "gmm-vi"], "modes_found")
    if not {"nsvgd", "plain"} <= set(found):
        return []
    complete = found.eq(10).sum()
    evidence = (
        f"All 10 modes in {complete.nsvgd} of {len(found)} seeds. Without the Stein step, in {complete.plain}, with "
        f"{found.plain.min():.0f} to {found.plain.max():.0f} found."
    )
    return [Finding("", Verdict.of([complete.nsvgd >= 0.9 * len(found) > complete.plain]), evidence)]


INCEPTION = "Inception's scores"
PAPERS = {
    "Fenchel mini-max learning (Tao et al., 2019)": (
        Claim("FML lacks the bias of naive Monte Carlo (section C).", "toy-bias", _unbiased),
        Claim("Its estimates converge as the data grow (section K).", "toy-consistency", _consistent),
        Claim(
            "On each toy target it has a lower parameter error than MC, SM, NCE and DDE (slides).",
            "toy-parameters",
            _leads("parameter_error", "fml", ["mc", "sm", "nce", "dde"], "lower"),
        ),
        Claim(
            "On each it has a higher consistency score than MC, NCE, KEF and DDE (slides).",
            "toy",
            _leads("consistency", "fml", ["mc", "nce", "kef", "dde"], "higher"),
        ),
        Claim("The learned b is log Z (section M).", "uci", partial(learned_normaliser, method="fml-paper")),
        Claim(
            "Algorithm 1, as printed, beats a VAE on MNIST.",
            "vae",
            _leads("nll", "fml-paper", ["vae"], "lower", "mnist"),
        ),
        Claim(
            "FML beats a VAE on MNIST (slides), with our repair of it.",
            "vae",
            _leads("nll", "fml", ["vae"], "lower", "mnist"),
        ),
        Claim(
            "Its samples have a lower FID than a VAE's (slides).",
            "vae",
            _leads("fid", "fml", ["vae"], "lower", "mnist"),
            INCEPTION,
        ),
        Claim(
            "It has a lower perplexity than a VAE on WMT and COCO (slides).",
            "text",
            _leads("perplexity", "fml", ["vae"], "lower"),
            "the full corpora",
        ),
        Claim(
            "Its likelihood improves a GAN on MNIST (section Q).",
            "gan",
            _leads("classifier_fid", "fml", ["gan"], "lower", "mnist"),
        ),
        Claim(
            "It lowers a GAN's FID on CIFAR-10 (slides).",
            "gan",
            _leads("fid", "fml", ["gan"], "lower", "cifar10"),
            INCEPTION,
        ),
        Claim(
            "It trains a better policy than amortised SVGD (section S).",
            "rl",
            _leads("return", "fml", ["svgd"], "higher"),
            "runs of full length",
        ),
    ),
    "Nonlinear SVGD (Wang and Liu, 2019)": (
        Claim(
            "It finds all the modes, where plain variational inference collapses (appendix C).",
            "stein-vi",
            _covers_modes,
        ),
        Claim(
            "It recovers more modes than EM from the authors' poor start.",
            "stein-fit",
            _leads("modes_found", "nsvgd", ["em"], "higher", "gmm-fit"),
        ),
        Claim(
            "Its Stein step improves deep clustering of MNIST (appendix B).",
            "stein-clusters",
            _leads("accuracy", "nsvgd", ["plain"], "higher", "mnist"),
        ),
        Claim(
            "Its Stein step improves anomaly detection on KDD Cup 1999.",
            "stein-anomalies",
            _leads("f1", "nsvgd", ["plain"], "higher", "kddcup"),
        ),
    ),
}


def judge_claims(experiments: Mapping[str, pd.DataFrame], scale: str) -> dict[str, list[Judged]]:
    return {
        paper: [_judged(claim, experiments.get(claim.experiment), scale) for claim in claims]
        for paper, claims in PAPERS.items()
    }


def _judged(claim: Claim, results: pd.DataFrame | None, scale: str) -> Judged:
    if results is None or scale == "demo":
        return Judged(claim, Outcome.UNTESTED, "Not part of this run." if results is None else "")
    findings, needs = claim.test(results), f"It needs {claim.needs}." if claim.needs else ""
    if not findings:
        return Judged(claim, Outcome.UNTESTED, needs or "This run lacks its data or one of its methods.")
    if results.groupby("method").seed.nunique().min() == 1:
        needs = needs or "It needs several seeds."
    elif scale == "paper":
        needs = ""
    if needs:
        return Judged(claim, Outcome.UNTESTED, f"{needs} {findings[0].evidence}")
    return Judged(claim, Outcome.YES if findings[0].verdict == Verdict.YES else Outcome.NO, findings[0].evidence)
