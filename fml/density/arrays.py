"""Array types. As everywhere in this package, a table's rows are the last axis."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]

IMPLIED = np.inf
"""Stands for a cell that other columns determine. NaN stands for a missing one."""


def tally(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The sorted distinct values, with NaN last, and the total weight of each."""
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, summed(inverse, weights, len(distinct))


def summed(groups: Indices, weights: Floats, size: int = 0) -> Floats:
    return np.bincount(groups, weights, size).astype(float)


def same_markers(first: Floats, second: Floats) -> Flags:
    """The cells that are both missing, both implied, or both values."""
    return (np.isnan(first) == np.isnan(second)) & ((first == IMPLIED) == (second == IMPLIED))


def nearest(ordered: Floats, values: Floats) -> Indices:
    return (ordered[:-1] / 2 + ordered[1:] / 2).searchsorted(values)


def spread_of(values: Floats) -> float:
    """The median distance from the median, among the values that are not at it."""
    distances = np.abs(values - np.median(values))
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0
