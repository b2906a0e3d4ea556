"""Our HAIS beside TensorFlow Probability's annealed importance sampler: time to the same error, on one core.

    python benchmarks/annealing.py

The target is exp(-Σ (x - 1)⁴), whose log Z is known, from a standard normal. Both get 500 chains. Ours takes five
leapfrog steps, and theirs four. An infinite error means that we refused a run.
TFP's sampler cannot adapt its step size, so it is given its best of a grid, free of charge, and XLA.
Each side runs in its own process, and imports are not timed.
"""

import math
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import pandas as pd

COLUMNS, CHAINS, LEAPFROGS, REPEATS = (2, 20), 500, 4, 12
STEPS = (32, 128, 512)
STEP_SIZES = (0.1, 0.2, 0.3, 0.45)


def timings(columns: int, estimate: Callable[[], float]) -> dict[str, float]:
    """The root-mean-square error, the first call's seconds, and a later call's."""
    truth = columns * math.log(2 * math.gamma(1.25))
    start = time.process_time()
    estimate()
    middle = time.process_time()
    error = math.sqrt(statistics.fmean((estimate() - truth) ** 2 for _ in range(REPEATS)))
    return {"error": error, "first_seconds": middle - start, "later_seconds": (time.process_time() - middle) / REPEATS}


def ours(columns: int, steps: int) -> dict[str, float]:
    import torch

    from fml import PoorProposalError, log_partition

    torch.set_num_threads(1)
    torch.manual_seed(0)
    proposal = torch.distributions.Normal(torch.zeros(columns), 1.0)

    def estimate() -> float:
        try:
            return log_partition(
                lambda x: (x - 1).square().square().sum(-1), proposal, "hais", adapt=False, chains=CHAINS, steps=steps
            ).value
        except PoorProposalError:
            return math.inf

    return timings(columns, estimate)


def theirs(columns: int, steps: int) -> dict[str, float]:
    import tensorflow as tf
    from tensorflow_probability.python import distributions, mcmc

    tf.random.set_seed(0)
    proposal = distributions.MultivariateNormalDiag(tf.zeros(columns))

    @tf.function(jit_compile=True)
    def log_weights(step_size: tf.Tensor) -> tf.Tensor:
        return mcmc.sample_annealed_importance_chain(
            steps,
            proposal.log_prob,
            lambda x: -tf.reduce_sum(tf.square(tf.square(x - 1)), -1),
            proposal.sample(CHAINS),
            lambda log_prob: mcmc.HamiltonianMonteCarlo(log_prob, step_size, LEAPFROGS),
        )[1]

    start = time.process_time()
    spreads = [float(tf.math.reduce_std(log_weights(tf.constant(STEP_SIZES[0]))))]
    compiling = time.process_time() - start
    spreads += [float(tf.math.reduce_std(log_weights(tf.constant(size)))) for size in STEP_SIZES[1:]]
    best = tf.constant(STEP_SIZES[spreads.index(min(spreads))])

    def estimate() -> float:
        return float(tf.reduce_logsumexp(log_weights(best))) - math.log(CHAINS)

    return timings(columns, estimate) | {"first_seconds": compiling}


if __name__ == "__main__":
    os.environ |= {"TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    rows = {}
    for side in (ours, theirs):
        with ProcessPoolExecutor(1) as pool:
            rows |= {(c, side.__name__, s): pool.submit(side, c, s).result() for c in COLUMNS for s in STEPS}
    print(pd.DataFrame(rows).T.rename_axis(["columns", "side", "steps"]).sort_index().round(3).to_string())
