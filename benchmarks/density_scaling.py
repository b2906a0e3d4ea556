"""Fit, score and sample times and peak memory of FenchelDensity, on one core, as a table grows.

    python benchmarks/density_scaling.py [ROWSxCOLUMNS ...]

Each size runs in a new process, on a curved chain of columns whose true density is known. With "-mixed" after
it, a third of the columns are categories and a third are rounded, and a twentieth of the cells are missing.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import torch
from scipy.stats import norm
from threadpoolctl import threadpool_limits

import fml

SIZES = ["500x2", "500x10", "10000x10", "100000x10", "1000x100", "1000000x15-mixed"]
FRESH_ROWS = 20_000


def chain(rows: int, columns: int, seed: int) -> tuple[np.ndarray, float]:
    """The rows, and their true mean log density."""
    table = np.random.default_rng(seed).normal(size=(rows, columns))
    log_density = norm.logpdf(table[:FRESH_ROWS]).sum(1).mean() - (columns - 1) * np.log(0.5)
    for j in range(1, columns):
        table[:, j] = 0.5 * table[:, j] + 1.5 * np.sin(1.5 * table[:, j - 1])
    return table, log_density


def mixed(numbers: np.ndarray) -> pd.DataFrame:
    levels = np.array(list("abcdefgh"))
    forms = (
        lambda cells: cells,
        lambda cells: cells.round(1),
        lambda cells: levels[(2 * cells + 4).astype(int).clip(0, 7)],
    )
    table = pd.DataFrame({j: forms[j % 3](cells) for j, cells in enumerate(numbers.T)})
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.05)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(size: str) -> dict[str, float]:
    rows, columns = map(int, size.removesuffix("-mixed").split("x"))
    (table, _), (fresh, truth) = chain(rows, columns, 0), chain(FRESH_ROWS, columns, 1)
    if size.endswith("-mixed"):
        table, fresh, truth = mixed(table), mixed(fresh), np.nan
    model = fml.FenchelDensity(random_state=0, progress=False)
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()  # PyTorch's own late imports are not ours.
    torch.set_num_threads(1)
    with threadpool_limits(1):
        return {
            "fit_seconds": round(cpu_seconds(lambda: model.fit(table)), 2),
            "scored_per_second": round(FRESH_ROWS / cpu_seconds(lambda: model.score(fresh)), -2),
            "sampled_per_second": round(FRESH_ROWS / cpu_seconds(lambda: model.sample(FRESH_ROWS, 0)), -2),
            "nats_below_truth": round(truth - model.score(fresh), 3),
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }


if __name__ == "__main__":
    sizes = sys.argv[1:] or SIZES
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        print(pd.DataFrame(pool.map(measure, sizes), index=sizes).to_string())
