"""The paper's masked autoregressive flow, in TensorFlow Probability.

TensorFlow can crash beside a CUDA build of PyTorch, so `fit_maf` runs this module as its own process.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from fml.data.uci import Floats, Split
from fml.study.flow_schedule import BATCH_SIZE, MAX_GRADIENT_NORM, PATIENCE_EPOCHS, RATES

BIJECTORS = 4
HIDDEN = [256, 256]


def fit_maf(split: Split, seed: int, max_epochs: int, gpu: bool) -> tuple[Floats, float]:
    """The log density of each test row, and the seconds that fitting took, imports aside."""
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"} | ({} if gpu else {"CUDA_VISIBLE_DEVICES": "-1"})
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "arrays.npz")
        np.savez(exchange, train=split.train, test=split.test)
        command = [sys.executable, "-m", __name__, str(exchange), str(seed), str(max_epochs)]
        child = subprocess.run(command, env=environment, capture_output=True, text=True)
        if child.returncode:
            raise RuntimeError(f"The TensorFlow process failed:\n{child.stderr[-3000:]}")
        with np.load(exchange) as answer:
            return answer["log_densities"], float(answer["seconds"])


def _fit(split: Split, seed: int, max_epochs: int) -> dict[str, Any]:
    import tensorflow as tf
    import tf_keras
    from tensorflow_probability.python import bijectors, distributions

    start = time.perf_counter()
    tf_keras.utils.set_random_seed(seed)
    rng, columns = np.random.default_rng(seed), split.train.shape[1]
    train, validation = (rows.astype(np.float32) for rows in split.for_validation())
    # Small output weights start the flow near the identity, where heavy-tailed rows do not overflow it.
    start_small = tf_keras.initializers.VarianceScaling(0.1, seed=seed)
    networks = [
        bijectors.AutoregressiveNetwork(
            2, columns, hidden_units=HIDDEN, activation="relu", kernel_initializer=start_small
        )
        for _ in range(BIJECTORS)
    ]
    layers = []
    for network in networks:
        layers += [bijectors.MaskedAutoregressiveFlow(network), bijectors.Permute(rng.permutation(columns))]
    flow = distributions.TransformedDistribution(
        distributions.Sample(distributions.Normal(0.0, 1.0), columns), bijectors.Chain(layers)
    )
    signature = [tf.TensorSpec([None, columns])]
    log_prob = tf.function(flow.log_prob, input_signature=signature)
    best_score = float(np.mean(log_prob(validation)))
    variables = [variable for network in networks for variable in network.trainable_variables]
    best_state = [variable.numpy() for variable in variables]
    optimizer = tf_keras.optimizers.legacy.Adam(global_clipnorm=MAX_GRADIENT_NORM)

    @tf.function(input_signature=signature)
    def update(rows: Any) -> None:
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(flow.log_prob(rows))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    for rate in RATES:
        optimizer.learning_rate, best_epoch = rate, 0
        for epoch in range(1, max_epochs + 1):
            for batch in np.array_split(rng.permutation(train), math.ceil(len(train) / BATCH_SIZE)):
                update(batch)
            if (score := float(np.mean(log_prob(validation)))) > best_score:
                best_score, best_epoch, best_state = (
                    score,
                    epoch,
                    [variable.numpy() for variable in variables],
                )
            if epoch - best_epoch == PATIENCE_EPOCHS:
                break
        for variable, value in zip(variables, best_state, strict=True):
            variable.assign(value)
    seconds = time.perf_counter() - start
    return {"log_densities": log_prob(split.test.astype(np.float32)).numpy(), "seconds": seconds}


if __name__ == "__main__":
    np.savez(sys.argv[1], **_fit(Split(**np.load(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])))
