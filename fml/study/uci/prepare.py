"""The two steps before any UCI notebook: the split, and the paper's Gaussian mixture proposal."""

import sys
import time
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fml.data.registry import BUNDLED_TABLES
from fml.data.uci import Floats, Split, read_bundled, read_uci, split_table
from fml.files import atomic_path
from fml.study.names import require_known
from fml.study.paths import raw_files, root
from fml.study.uci import UCI_TABLES

RIDGES = (1e-1, 3e-2, 1e-2, 1e-3, 1e-4, 1e-5)

Arrays = dict[str, Floats]


def prepare_split(dataset: str, seed: int, table: Mapping[str, Any] | None = None) -> Split:
    """`table` is the config entry of a user's own file."""
    if table:
        return split_table(_read_own(**table), seed)
    require_known("dataset", "table", dataset, (*UCI_TABLES, *BUNDLED_TABLES))
    return split_table(
        read_bundled(dataset) if dataset in BUNDLED_TABLES else read_uci(dataset, *raw_files(dataset)), seed
    )


def fit_proposal(split: Split, components: int, seed: int) -> Arrays:
    """A full-covariance mixture of a fixed size.

    The paper corrects an overfitted mixture "case by case". Here validation rows choose its ridge. It is
    not refitted on them, because the potentials that build on it need rows that it has never seen.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    start = time.perf_counter()
    train, validation = split.for_validation()
    mixture = partial(GaussianMixture, min(components, len(train) // 2), random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        best = max((mixture(reg_covar=ridge).fit(train) for ridge in RIDGES), key=lambda fit: fit.score(validation))
    seconds = np.array(time.perf_counter() - start)
    return {
        "weights": best.weights_,
        "means": best.means_,
        "covariances": best.covariances_,
        "seconds": seconds,
    }


def load_prepared(dataset: str, seed: int, components: int, prepared: str | None) -> tuple[Split, Arrays]:
    """The workflow's files in the folder `prepared`; without one, the same arrays computed here."""
    if prepared is None:
        split = prepare_split(dataset, seed)
        return split, fit_proposal(split, components, seed)
    folder = root() / prepared / dataset
    return read_split(folder / f"split-{seed}.npz"), dict(np.load(folder / f"proposal-{components}-{seed}.npz"))


def read_split(path: Path) -> Split:
    return Split(**np.load(path))


def save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    with atomic_path(path) as scratch:
        np.savez(scratch, **arrays)


def _read_own(path: str, columns: tuple[str, ...] = (), exclude: tuple[str, ...] = (), **dialect: Any) -> Floats:
    from fml.data.tables.reading import Dialect, read_table
    from fml.data.tables.selection import complete_numbers

    table = read_table(Path(path), Dialect(**dialect))
    return complete_numbers(table, partial(print, file=sys.stderr), columns, exclude).to_numpy(float)
