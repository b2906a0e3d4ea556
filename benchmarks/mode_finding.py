"""Does nonlinear SVGD's mixture help `log_partition` to find modes? Each search starts from a normal, or from it.

    python benchmarks/mode_finding.py

The mixture's time is included. It gets twice as many components as there are modes, up to 80.
"""

import time

import pandas as pd
import torch
from torch.distributions import Normal

import fml
from fml.data.integrals import Integral, many_wells, scattered_modes

TARGETS = {
    "40 modes, 2 columns": (scattered_modes(), 80),
    "10 modes, 10 columns": (scattered_modes(10, 10, 20.0), 20),
    "20 modes, 30 columns": (scattered_modes(20, 30, 10.0), 40),
    "many wells": (many_wells(), 80),
}
SEEDS = 3


def run(integral: Integral, components: int, stein: bool, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    start, began = Normal(torch.zeros(integral.columns), integral.width), time.process_time()
    if stein:
        start = fml.fit_mixture(integral.energy, start.sample((components,)), integral.width, progress=False)
    try:
        estimate = fml.log_partition(integral.energy, start, progress=False)
        covered, error = (
            estimate.lower <= integral.log_partition <= estimate.upper,
            estimate.value - integral.log_partition,
        )
    except fml.PoorProposalError:
        covered, error = False, torch.nan
    return {"covered": covered, "refused": error != error, "error": abs(error), "seconds": time.process_time() - began}


if __name__ == "__main__":
    torch.set_num_threads(1)
    runs = pd.DataFrame(
        {"target": name, "start": "mixture" if stein else "normal"} | run(*target, stein, seed)
        for name, target in TARGETS.items()
        for stein in (False, True)
        for seed in range(SEEDS)
    )
    summary = {"covered": "sum", "refused": "sum", "error": "max", "seconds": "mean"}
    print(runs.groupby(["target", "start"]).agg(summary).round(3).to_string())
