"""The RL family's part of the report."""

import math

import pandas as pd

from fml.study.plots import line_chart
from fml.study.report.blocks import Chart, Finding, Prose, Section
from fml.study.report.summaries import LINEAR, RANGE, beats, claim_on, means, only, scores_table, summary
from fml.study.results import sweep

REFERENCE = (
    "For scale, Tianshou's benchmark gives SAC after a million steps 3,532 on Hopper-v3, 4,961 on Walker2d-v3, 43.6 on "
    "Swimmer-v3 and -3.8 on Reacher-v2. The authors' slides give their own results as curves only."
)
ENTROPY = (
    "Soft Q-learning trades return for entropy on purpose, and SVGD with few particles keeps too little of it. "
    "A higher return therefore does not show a policy nearer to exp(Q / α)."
)
PANELS = 3


def rl(results: pd.DataFrame) -> Section:
    returns = summary("rl-return", "The final return.", only(results, "return"), better="higher", digits=1)
    seconds = summary("rl-seconds", "Seconds of training.", only(results, "seconds"), digits=0)
    caption = "The share of the episodes that reach a goal, and the share at the least visited of the four."
    goals = scores_table("rl-goals", caption, results, ["arrival_share", "rarest_goal_share"])
    section = Section(_findings(results), [returns, Prose(ENTROPY), Prose(REFERENCE), seconds, *goals])
    curves, datasets = _curves(results), list(results.dataset.unique())
    for start in range(0, len(datasets), PANELS):
        # The untrained policy's return would flatten the rest of the curve.
        rows = curves[curves.dataset.isin(datasets[start : start + PANELS]) & (curves.step > 0)]
        for x, shown in (("step", rows), ("seconds", rows.dropna(subset="seconds"))):
            if len(shown):
                chart = line_chart(shown, x, (x, "return"), scales=LINEAR)
                section.blocks.append(Chart(f"rl-{x}-{start // PANELS + 1}", f"The return, by {x}. {RANGE}", chart))
    return section


def _curves(results: pd.DataFrame) -> pd.DataFrame:
    """Each return, with its step and with the mean over seeds of the time taken to reach that step."""
    keys = ["dataset", "method", "step"]
    seconds = sweep(results, "seconds", "step").groupby(keys).value.mean().rename("seconds")
    return sweep(results, "return", "step").join(seconds, keys)


def _findings(results: pd.DataFrame) -> list[Finding]:
    returns = means(results, "return")
    if "fml" not in returns:
        return []
    rarest = only(results, "rarest_goal_share").query("method == 'fml'").groupby("dataset").value.min()
    claim = "With FML, each of the four goals takes at least 15% of the episodes, in every seed."
    findings = claim_on(claim, rarest, lambda share: share >= 0.15, ".2f", "Lowest share")
    findings += claim_on(
        "Its return on Reacher is -7 or better.", returns["fml"].filter(["reacher"]), lambda r: r >= -7, ".1f"
    )
    if "random" in returns:
        claim, ratio = "On Hopper it is ten times a random policy's.", returns["fml"] / returns["random"]
        findings += claim_on(claim, ratio.filter(["hopper"]), lambda times: times >= 10, ".1f", "Times")
    for rival, name in (("svgd", "amortised SVGD"), ("sac", "SAC")):
        findings += beats(f"Its final return is above that of {name}.", results, "return", "fml", [rival], "higher")
    if "svgd" in returns:
        claim, label = (
            "It reaches SVGD's final return, and keeps it, in half of SVGD's time.",
            "Share of the time (inf: never)",
        )
        findings += claim_on(claim, _time_shares(results), lambda share: share <= 0.5, ".2f", label)
    return findings


def _time_shares(results: pd.DataFrame) -> pd.Series:
    """The curves are noisy, so a return counts as reached only from the point after which it is kept."""
    curves = _curves(results).groupby(["dataset", "method", "step"])[["value", "seconds"]].mean()
    shares = {}
    for dataset in results.dataset.unique():
        ours, rival = curves.loc[dataset, "fml"], curves.loc[dataset, "svgd"].iloc[-1]
        kept = (ours.value[::-1].cummin()[::-1] >= rival.value) & (ours.index > 0)
        shares[dataset] = min(ours.seconds[kept], default=math.inf) / rival.seconds
    return pd.Series(shares)


SECTIONS = {"rl": rl}
