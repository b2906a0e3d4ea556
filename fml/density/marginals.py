"""Other views of each column. Its normal scores flatten the spikes, gaps and edges of its histogram."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor

from fml.density.columns import Column
from fml.density.grids import Floats
from fml.density.piecewise import PiecewiseLinear

MAX_CANDIDATES = 4096
MIN_GAIN = 4.5  # In nats: what one more knot must add to the column's likelihood.
MAX_PIECE_SHARE = 0.13
MIN_PIECE_WIDTH = 2e-4  # Keeps a piece many float32 roundings wide.
TAIL_SLOPE = 2.0


def normal_scores(coordinates: Tensor, observations: float) -> PiecewiseLinear:
    """Takes each column's knots to the standard normal quantiles of their ranks."""
    points = []
    for cells in coordinates.cpu().numpy():
        knots, scores = _knots(np.sort(cells).astype(float), observations)
        points.append(
            (
                np.r_[knots[0] - 1, knots, knots[-1] + 1],
                np.r_[scores[0] - TAIL_SLOPE, scores, scores[-1] + TAIL_SLOPE],
            )
        )
    return PiecewiseLinear.through(points).to(coordinates.device)


def original_units(coordinates: Tensor, columns: Sequence[Column]) -> PiecewiseLinear:
    """Takes coordinates back to standardised user units, in which Gaussian clusters are not bent."""
    points = []
    for cells, column in zip(coordinates.double().cpu().numpy(), columns, strict=True):
        knots, values = np.linspace(cells.min() - 0.01, cells.max() + 0.01, 128), column.unwarp(cells)
        points.append((knots, (column.unwarp(knots) - np.median(values)) / (values.std() or 1.0)))
    return PiecewiseLinear.through(points).to(coordinates.device)


def unchanged(coordinates: Tensor) -> PiecewiseLinear:
    return PiecewiseLinear.through([(np.arange(2.0), np.arange(2.0))] * len(coordinates)).to(coordinates.device)


def _knots(ordered: Floats, observations: float) -> tuple[Floats, Floats]:
    """Split the column's range wherever a step in its histogram pays for itself, or a piece is large."""
    count = max(2, min(round(observations), MAX_CANDIDATES))
    values = ordered[np.linspace(0, len(ordered) - 1, count).round().astype(int)]
    cuts, pending = {0, count - 1}, [(0, count - 1)]
    while pending:
        start, end = pending.pop()
        if end - start < 8:
            continue
        inner = np.arange(start + 3, end - 2)
        gain = (
            _log_likelihood(inner - start, values[inner] - values[start])
            + _log_likelihood(end - inner, values[end] - values[inner])
            - _log_likelihood(end - start, values[end] - values[start])
        )
        if gain.max() * observations / count > MIN_GAIN:
            cut = int(inner[gain.argmax()])
        elif end - start > MAX_PIECE_SHARE * count:
            cut = (start + end) // 2
        else:
            continue
        cuts.add(cut)
        pending += [(start, cut), (cut, end)]
    ranks = np.array(sorted(cuts))
    floor = MIN_PIECE_WIDTH * np.arange(len(ranks))
    return np.maximum.accumulate(values[ranks] - floor) + floor, ndtri((ranks + 1) / (count + 1))


def _log_likelihood(count: NDArray[np.intp] | int, width: Floats | float) -> Floats:
    """Of `count` points under a flat density across `width`."""
    return np.log(count / np.maximum(width, MIN_PIECE_WIDTH)) * np.asarray(count, dtype=float)
