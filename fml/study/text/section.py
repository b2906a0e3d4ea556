"""The text family's part of the report."""

import pandas as pd

from fml.study.report.blocks import Section, Table
from fml.study.report.summaries import beats, claim_on, means, scores_table

PUBLISHED = pd.DataFrame(
    [
        [11.6, 0.772, 0.474, 0.243, 0.122],
        [12.5, 0.761, 0.468, 0.231, 0.116],
        [8.6, 0.842, 0.644, 0.403, 0.252],
        [9.5, 0.821, 0.607, 0.389, 0.248],
    ],
    index=pd.MultiIndex.from_product([["wmt", "coco"], ["fml", "vae"]], names=["dataset", "method"]),
    columns=["perplexity", "bleu_2", "bleu_3", "bleu_4", "bleu_5"],
)
PUBLISHED_CAPTION = (
    "Published, from the authors' NeurIPS 2019 slides: on the full corpora, of 278,000 and 120,000 sentences, with "
    "their own vocabularies. They are not comparable with ours."
)
TABLES = (
    (
        "quality",
        "Perplexity (lower is better), BLEU, and self-BLEU (high means repetitive).",
        3,
        ["perplexity", "bleu_2", "bleu_3", "bleu_4", "bleu_5", "self_bleu_4"],
    ),
    (
        "collapse",
        "Is the code in use? A rate near 0 nats, with no active units, is posterior collapse.",
        2,
        ["rate", "active_units", "distortion", "nll", "effective_share", "fit_seconds"],
    ),
)


def text(results: pd.DataFrame) -> Section:
    perplexity, section = means(results, "perplexity"), Section()
    if {"fml", "vae"} <= set(perplexity):
        claim = "FML's perplexity is at least 5% below the VAE's."
        section.findings += claim_on(claim, perplexity["fml"] / perplexity["vae"], lambda r: r <= 0.95, ".3f", "Ratio")
    for rival, name in (("iwae", "IWAE's"), ("lstm", "that of a plain LSTM language model")):
        section.findings += beats(f"FML's perplexity is below {name}.", results, "perplexity", "fml", [rival], "lower")
    if "fml" in perplexity:
        claim = "FML's code is in use: it carries at least one nat a sentence."
        section.findings += claim_on(claim, means(results, "rate")["fml"], lambda rate: rate >= 1, ".2f", "Rate")
    for name, caption, digits, metrics in TABLES:
        section.blocks += scores_table(f"text-{name}", caption, results, metrics, digits)
    section.blocks.append(Table("text-published", PUBLISHED_CAPTION, PUBLISHED, digits=3))
    return section


SECTIONS = {"text": text}
