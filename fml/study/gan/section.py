"""The GAN family's parts of the report."""

import pandas as pd

from fml.study.plots import line_chart
from fml.study.report.blocks import Chart, Prose, Section, Table
from fml.study.report.summaries import LINEAR, RANGE, beats, claim_on, means, scores_table, summary
from fml.study.results import sweep

PUBLISHED = pd.DataFrame(
    {"inception_score": [6.91, 6.93, 6.29], "fid": [30.0, 30.7, 37.4]}, pd.Index(["fml", "dfm", "gan"], name="method")
)
PUBLISHED_CAPTION = (
    "Published for CIFAR-10, from the authors' NeurIPS 2019 slides. They use Inception, and are not comparable with "
    "our classifier's scores."
)
SCORES = ["classifier_fid", "classifier_is", "effective_classes", "rarest_class_share", "classifier_accuracy"]
CURVES = {
    "classifier_fid": "classifier FID",
    "classifier_is": "classifier IS",
    "effective_classes": "effective classes",
}


def gan(results: pd.DataFrame) -> Section:
    fid, classes, section = means(results, "classifier_fid"), means(results, "effective_classes"), Section()
    if {"fml", "gan"} <= set(fid):
        claim = "FML's reward lowers the classifier FID by 20%."
        section.findings += claim_on(claim, fid["fml"] / fid["gan"], lambda ratio: ratio <= 0.8, ".2f", "Ratio")
        claim = "It costs less than a tenth of a class in coverage."
        section.findings += claim_on(claim, classes["fml"] - classes["gan"], lambda gain: gain > -0.1, "+.2f", "Change")
    section.findings += beats("Its FID is below DFM's.", results, "classifier_fid", "fml", ["dfm"], "lower")
    caption = (
        "Against the test images. A lower FID and a higher IS are better. The effective number of classes is the "
        "exponential of their entropy, and 10 at best. The accuracy is the classifier's own, on real images."
    )
    section.blocks += [
        *scores_table("gan-scores", caption, results, [*SCORES, "fit_seconds"]),
        *scores_table("gan-inception", "The standard scores.", results, ["inception_score", "fid"]),
        Table("gan-published", PUBLISHED_CAPTION, PUBLISHED),
    ]
    for metric in ("classifier_fid", "effective_classes"):
        rows = sweep(results, f"validation_{metric}", "step").query("step > 0")
        chart = line_chart(rows, "step", ("step", CURVES[metric]), scales=LINEAR)
        section.blocks.append(Chart(f"gan-{metric}", f"During training, against the validation images. {RANGE}", chart))
    return section


def strength(results: pd.DataFrame) -> Section:
    section = Section(
        blocks=[Prose("The sweep has its own number of steps, so compare its scores with one another only.")]
    )
    for metric, label in CURVES.items():
        rows, name = sweep(results, f"validation_{metric}", "strength"), f"gan-strength-{metric}"
        section.blocks.append(
            summary(name, f"The {label}, by λ.", rows, index=["dataset", "method"], columns="strength")
        )
        if metric == "classifier_is":
            chart = line_chart(rows, "strength", ("λ", label), scales=LINEAR)
            section.blocks.append(Chart(name, "Figure S1 of the supplement, with our classifier's score.", chart))
    ours = sweep(results, "validation_classifier_fid", "strength").query("method == 'fml'")
    if len(ours):
        best = ours.pivot_table("value", "dataset", "strength").idxmin(axis=1)
        section.findings += claim_on("FML's lowest FID is at a positive λ.", best, lambda at: at > 0, "g", "Best λ")
    return section


SECTIONS = {"gan": gan, "gan-strength": strength}
