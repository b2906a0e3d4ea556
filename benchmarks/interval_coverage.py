"""How often 95% intervals cover the truth, over repeats with fresh data and seeds. Every call has its defaults.

    python benchmarks/interval_coverage.py RESULTS.csv [CASE ...]

Repeats that are already in RESULTS.csv are not run again. A fit's intervals are judged against the parameters that
made its 1,000 rows, and its log Z against the exact value at the fitted parameters. A refusal counts as a miss.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from torch.distributions import Normal

import fml
from fml.data.exact_models import instance
from fml.data.integrals import Integral, funnel, many_wells, scattered_modes
from fml.energy.weights import NORMAL_95

REPEATS, ROWS = 200, 1000


def of_fit(kind: str, size: int, seed: int) -> dict[str, float]:
    model, theta = truth = instance(kind, size)
    fit = fml.fit_energy(model, truth.sample(ROWS, seed), domain=model.domain, random_state=seed, progress=False)
    found, estimate = model.theta.detach().double(), fit.log_partition
    return {
        "parameters": float(((found - theta).abs() < NORMAL_95 * fit.standard_errors["theta"]).double().mean()),
        "log_z": float(estimate.lower <= model.log_partition(found) <= estimate.upper),
        "log_z_width": estimate.upper - estimate.lower,
    }


def of_integral(integral: Integral, seed: int) -> dict[str, float]:
    start = Normal(torch.zeros(integral.columns), integral.width)
    estimate = fml.log_partition(integral.energy, start, random_state=seed, progress=False)
    covered = estimate.lower <= integral.log_partition <= estimate.upper
    return {"log_z": float(covered), "log_z_width": estimate.upper - estimate.lower}


CASES: dict[str, Callable[[int], dict[str, float]]] = {
    "ising": partial(of_fit, "ising", 4),
    "non-negative": partial(of_fit, "non-negative", 10),
    "von-mises": partial(of_fit, "von-mises", 10),
    "cauchy": partial(of_integral, Integral(lambda x: x.square().log1p(), 1, 1.0, math.log(math.pi))),
    "40-modes": partial(of_integral, scattered_modes()),
    "funnel": partial(of_integral, funnel()),
    "many-wells": partial(of_integral, many_wells()),
}
COLUMNS = ["case", "seed", "parameters", "log_z", "log_z_width", "refused"]


def main(file: Path, cases: list[str]) -> None:
    done = {tuple(pair) for pair in pd.read_csv(file)[COLUMNS[:2]].to_numpy()} if file.exists() else set()
    for case, seed in ((case, seed) for seed in range(REPEATS) for case in cases if (case, seed) not in done):
        try:
            scores = CASES[case](seed) | {"refused": 0}
        except (fml.PoorProposalError, fml.NotConvergedError):
            scores = {"log_z": 0, "refused": 1}
        row = pd.DataFrame([{"case": case, "seed": seed} | scores], columns=COLUMNS)
        row.to_csv(file, mode="a", header=not file.exists(), index=False)
    results = pd.read_csv(file).groupby("case")
    print(results.mean().drop(columns="seed").assign(repeats=results.size()).round(3).to_string())


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(Path(sys.argv[1]), sys.argv[2:] or list(CASES))
