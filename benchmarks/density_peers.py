"""FenchelDensity beside KDE, a Gaussian mixture and zuko's MAF and NSF: test likelihood and CPU time on one core.

    python benchmarks/density_peers.py [--seeds 3] [TABLE ...]

A TABLE is one of the study's data sets, or a file that `fml fit` can read. The split is the study's.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
import zuko
from scipy.stats import gaussian_kde
from threadpoolctl import threadpool_limits

import fml
from fml.data.uci import Floats, Split
from fml.randomness import seeded
from fml.study.baselines import fit_flow, fit_validated_mixture, flow_log_prob
from fml.study.uci import UCI_TABLES
from fml.study.uci.prepare import prepare_split

Scorer = Callable[[Floats], Floats]


def kde(split: Split, seed: int) -> Scorer:
    estimate = gaussian_kde(split.train.T)
    return lambda rows: estimate.logpdf(rows.T)


def flow(kind: type, split: Split, seed: int) -> Scorer:
    return partial(flow_log_prob, fit_flow(kind, split, 1000, torch.device("cpu")))


def fenchel(correction: bool, split: Split, seed: int) -> Scorer:
    return fml.FenchelDensity(correction=correction, random_state=seed, progress=False).fit(split.train).score_samples


METHODS: dict[str, Callable[[Split, int], Scorer]] = {
    "kde": kde,
    "gmm": lambda split, seed: fit_validated_mixture(split, seed).score_samples,
    "maf": partial(flow, zuko.flows.MAF),
    "nsf": partial(flow, zuko.flows.NSF),
    "proposal": partial(fenchel, False),
    "fml": partial(fenchel, True),
}


def measure(table: str, method: str, seed: int) -> dict[str, object]:
    split = prepare_split(table, seed, {"path": table} if Path(table).is_file() else None)
    with seeded(seed):
        start = time.process_time()
        scorer = METHODS[method](split, seed)
        seconds = time.process_time() - start
    return {
        "table": Path(table).stem,
        "method": method,
        "log_likelihood": scorer(split.test).mean(),
        "cpu_seconds": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=UCI_TABLES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=list(METHODS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        measure("wine", "fml", 0)  # Keeps late imports off the clock.
        runs = [
            measure(t, method, seed)
            for t in options.tables
            for method in options.methods
            for seed in range(options.seeds)
        ]
    print(pd.DataFrame(runs).groupby(["table", "method"], sort=False).agg(["mean", "std"]).round(3).to_string())
