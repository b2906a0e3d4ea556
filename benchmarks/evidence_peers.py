"""`fml.log_partition` beside dynesty, nautilus and pocoMC: error and CPU seconds on one core.

    pip install dynesty nautilus-sampler pocomc
    python benchmarks/evidence_peers.py FOLDER RESULTS.csv [METHOD ...]

FOLDER holds UCI's sonar.csv and ionosphere.csv, with no header and the label last. A run that is already in RESULTS.csv
is not repeated. Every method has its defaults. We start from a wide normal. The peers need a prior: they get the
true one for the regressions and otherwise that same normal, with a NumPy likelihood, vectorised if they allow it.
Imports are not timed, and a run is stopped after LIMIT seconds.
"""

import math
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import special, stats

import fml
from fml.data import integrals
from fml.data.integrals import LOG_ROOT_2PI, Integral

LogLikelihood = Callable[[NDArray], NDArray]
Problem = tuple[Integral, LogLikelihood, float]
"""The integral, and for the peers a log-likelihood and the deviation of its normal prior."""
LIMIT, SEEDS = 180, 3
LOG_EVIDENCE = {"ionosphere": -111.615, "sonar": -108.385}  # By long importance sampling, to ±0.006.


def problems(folder: Path) -> dict[str, Problem]:
    means = integrals.scattered_means().double().numpy()

    def funnel(x: NDArray) -> NDArray:
        return -(x[..., 0] ** 2) / 18 - ((x[..., 1:] ** 2).sum(-1) * np.exp(-x[..., 0]) + 9 * x[..., 0]) / 2

    def modes(x: NDArray) -> NDArray:
        return np.logaddexp.reduce(-((x[..., None, :] - means) ** 2).sum(-1) / 2, -1)

    def wells(x: NDArray) -> NDArray:
        squares = x * x
        return (squares[..., ::2] * (6 - squares[..., ::2]) + x[..., ::2] / 2 - squares[..., 1::2] / 2).sum(-1)

    def over_prior(integral: Integral, log_density: LogLikelihood, width: float) -> Problem:
        constant = integral.columns * (math.log(width) + LOG_ROOT_2PI)
        return integral, lambda x: log_density(x) + (x * x).sum(-1) / (2 * width**2) + constant, width

    def regression(name: str) -> Problem:
        table = pd.read_csv(folder / f"{name}.csv", header=None)
        labels = torch.tensor((table.iloc[:, -1] == table.iloc[0, -1]).to_numpy())
        design = integrals.signed_design(torch.tensor(table.iloc[:, :-1].to_numpy(float)), labels)
        columns = design.T.numpy()
        integral = integrals.logistic_regression(design.float(), LOG_EVIDENCE[name])
        return integral, lambda x: special.log_expit(x @ columns).sum(-1), 1.0

    return {
        "40 modes": over_prior(integrals.scattered_modes(), modes, 20.0),
        "funnel": over_prior(integrals.funnel(), funnel, 3.0),
        "many wells": over_prior(integrals.many_wells(), wells, 3.0),
    } | {name: regression(name) for name in LOG_EVIDENCE}


def by_fml(problem: Problem, seed: int) -> Callable[[], float]:
    integral, estimate = problem[0], fml.log_partition
    start = torch.distributions.Normal(torch.zeros(integral.columns), integral.width)
    return lambda: estimate(integral.energy, start, random_state=seed, progress=False).value


def by_dynesty(problem: Problem, seed: int) -> Callable[[], float]:
    from dynesty import NestedSampler

    integral, log_likelihood, width = problem

    def run() -> float:
        rng = np.random.default_rng(seed)
        sampler = NestedSampler(log_likelihood, lambda u: width * special.ndtri(u), integral.columns, rstate=rng)
        sampler.run_nested(print_progress=False)
        return sampler.results.logz[-1]

    return run


def by_nautilus(problem: Problem, seed: int) -> Callable[[], float]:
    from nautilus import Sampler

    integral, log_likelihood, width = problem

    def run() -> float:
        sampler = Sampler(
            lambda u: width * special.ndtri(u), log_likelihood, integral.columns, vectorized=True, seed=seed
        )
        sampler.run()
        return sampler.log_z

    return run


def by_pocomc(problem: Problem, seed: int) -> Callable[[], float]:
    from pocomc import Prior, Sampler

    integral, log_likelihood, width = problem

    def run() -> float:
        prior = Prior(integral.columns * [stats.norm(0, width)])
        sampler = Sampler(prior, log_likelihood, vectorize=True, random_state=seed)
        sampler.run(progress=False)
        return sampler.evidence()[0]

    return run


METHODS = {"fml": by_fml, "dynesty": by_dynesty, "nautilus": by_nautilus, "pocomc": by_pocomc}


def timed(run: Callable[[], float]) -> tuple[float, float]:
    """The estimate, or NaN if it was stopped, and its seconds."""

    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, LIMIT)
    start = time.process_time()
    try:
        return run(), time.process_time() - start
    except TimeoutError:
        return math.nan, LIMIT
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main(folder: Path, file: Path, methods: list[str]) -> None:
    torch.optim.SGD([torch.zeros(1, requires_grad=True)])  # Keeps a late import off the clock.
    runs = pd.read_csv(file).to_numpy().tolist() if file.exists() else []
    for seed in range(SEEDS):
        for name, problem in problems(folder).items():
            for method in methods:
                earlier = [run for run in runs if run[:2] == [name, method]]
                if len(earlier) == seed and all(run[3] < LIMIT for run in earlier):
                    value, seconds = timed(METHODS[method](problem, seed))
                    runs.append([name, method, value - problem[0].log_partition, seconds])
                    pd.DataFrame(runs, columns=["target", "method", "error", "seconds"]).to_csv(file, index=False)
    grouped = pd.read_csv(file).groupby(["target", "method"])
    summary = grouped.agg(
        runs=("seconds", "size"), error=("error", lambda e: (e**2).mean() ** 0.5), seconds=("seconds", "mean")
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(METHODS))
