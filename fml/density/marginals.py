"""A piecewise-linear map per column that flattens the spikes, gaps and edges of its histogram."""

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from fml.density.grids import Floats
from fml.density.tensors import TensorModule

MAX_CANDIDATES = 4096
MIN_GAIN = 4.5  # In nats: what one more knot must add to the column's likelihood.
MAX_PIECE_SHARE = 0.13
MIN_PIECE_WIDTH = 2e-4  # Keeps a piece many float32 roundings wide.
TAIL_SLOPE = 2.0


class NormalScores(TensorModule):
    """Maps each column's knots to the standard normal quantiles of their ranks.

    Tensors are (columns, knots), padded with infinity. The outer pieces continue for ever.
    """

    knots: Tensor
    scores: Tensor
    slopes: Tensor

    @classmethod
    def fit(cls, coordinates: Tensor, observations: float) -> "NormalScores":
        pieces = [_knots(np.sort(column).astype(float), observations) for column in coordinates.cpu().numpy()]
        width = max(len(knots) for knots, _ in pieces)
        table = np.full((3, len(pieces), width + 1), np.inf, dtype=np.float32)
        for j, (knots, scores) in enumerate(pieces):
            table[:2, j, : len(knots) + 1] = np.r_[knots[0] - 1, knots], np.r_[scores[0] - TAIL_SLOPE, scores]
            table[2, j, : len(knots) + 1] = np.r_[TAIL_SLOPE, np.diff(scores) / np.diff(knots), TAIL_SLOPE]
        knots_, scores_, slopes = torch.from_numpy(table).to(coordinates.device)
        return cls(knots=knots_.clone(), scores=scores_.clone(), slopes=slopes.clone())

    def forward(self, coordinates: Tensor, columns: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """Scores and slopes of (columns, n) coordinates."""
        knots = self.knots[columns]
        piece = torch.searchsorted(knots, coordinates.contiguous()).sub_(1).clamp_min_(0)
        slopes = self.slopes[columns].gather(1, piece)
        return self.scores[columns].gather(1, piece) + slopes * (coordinates - knots.gather(1, piece)), slopes

    def inverse(self, scores: Tensor, columns: Tensor) -> Tensor:
        levels = self.scores[columns]
        piece = torch.searchsorted(levels, scores.contiguous()).sub_(1).clamp_min_(0)
        offset = (scores - levels.gather(1, piece)) / self.slopes[columns].gather(1, piece)
        return self.knots[columns].gather(1, piece) + offset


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


def _log_likelihood(count: Floats | int, width: Floats | float) -> Floats:
    """Of `count` points under a flat density across `width`."""
    return count * np.log(count / np.maximum(width, MIN_PIECE_WIDTH))
