"""The VAE family's claims and tables."""

from functools import partial

import pandas as pd

from fml.study.report.blocks import Block, Section, Table, folded
from fml.study.report.summaries import scores_table, sweep_blocks
from fml.study.report.verdicts import Claim

SLIDES = "Tao et al., slides"
lower = partial(Claim, metric="nll", better="lower", margin=0.3, datasets=["mnist"])
REPAIRED = lower("the same code with our repair beats the printed algorithm", method="fml-quick", rivals=["fml-paper"])
lower = partial(lower, control=REPAIRED)
CLAIMS = [
    lower(
        "On MNIST, the paper's Algorithm 1 has a lower NLL than a VAE.",
        method="fml-paper",
        rivals=["vae"],
        source=SLIDES,
        headline=True,
    ),
    lower(
        "With its regulariser, Algorithm 1 has a lower NLL than a VAE.",
        method="fml-regularised",
        rivals=["vae"],
        source="Tao et al., section P",
    ),
    lower(
        "Algorithm 1 draws better digits than a VAE.",
        metric="classifier_fid",
        method="fml-paper",
        rivals=["vae"],
        margin=0.05,
        relative=True,
        source=SLIDES,
    ),
    lower("Repaired, and with one sample, FML beats a VAE in equal time.", method="fml-quick", rivals=["vae"]),
    lower("Repaired, and with four samples, FML beats IWAE.", method="fml", rivals=["iwae"]),
]
PUBLISHED = pd.DataFrame(
    [[101.5, 8.30, 22.7], [103.7, 8.08, 24.3]],
    pd.Index(["fml-paper", "vae"], name="method"),
    pd.Index(["nll", "inception_score", "fid"], name="metric"),
)
TABLES = {
    "nll": (
        "The test images' likelihood, and the samples' quality. A lower NLL and FID and a higher IS are better. The "
        "last two come from the workflow's own classifier, and cannot be compared with any published score.",
        ["nll", "classifier_fid", "classifier_is", "fit_seconds", "diverged"],
    ),
    "information": (
        "How much the code carries, by section H's scores. The rate bounds its information about the data from above; "
        "the two bounds hold its information about the model's own samples.",
        ["rate", "distortion", "model_information_lower", "model_rate", "active_units", "effective_share"],
    ),
    "inception": ("The standard Inception Score and FID.", ["inception_score", "fid"]),
}


def vae(results: pd.DataFrame) -> Section:
    first, *others = (scores_table(f"vae-{name}", words, results, metrics) for name, (words, metrics) in TABLES.items())
    caption = "Published for MNIST with 10 latents. These are from the authors' slides, with Table S3's networks."
    blocks: list[Block] = [first, *map(folded, others), Table("vae-published", caption, PUBLISHED, folded=True)]
    return Section([claim.judge(results) for claim in CLAIMS], blocks)


def ablation(results: pd.DataFrame) -> Section:
    captions = {
        "samples": "Validation NLL, by the samples a row. A method whose dual tracks well improves as they grow.",
        "tau": "Validation NLL, by τ. Zero would be the ELBO, and one the likelihood itself.",
        "length": "Validation NLL, going on from a trained VAE. More steps cannot help a method whose curve rises.",
    }
    section = Section()
    for variable, caption in captions.items():
        section.blocks += sweep_blocks(
            f"vae-ablation-{variable}", caption, results, "validation_nll", variable, log=False
        )
    return section


SECTIONS = {"vae": vae, "vae-ablation": ablation}
