"""An increasing, piecewise-linear map of each column."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fml.density.grids import Floats
from fml.density.tensors import TensorModule


class PiecewiseLinear(TensorModule):
    """Tensors are (columns, pieces), padded with infinity. The outer pieces continue for ever."""

    knots: Tensor
    levels: Tensor
    slopes: Tensor

    @classmethod
    def through(cls, points: Sequence[tuple[Floats, Floats]]) -> "PiecewiseLinear":
        """From each column's ascending (knots, levels)."""
        table = np.full((3, len(points), max(len(knots) for knots, _ in points) - 1), np.inf, dtype=np.float32)
        for j, (knots, levels) in enumerate(points):
            table[:, j, : len(knots) - 1] = knots[:-1], levels[:-1], np.diff(levels) / np.diff(knots)
        return cls(knots=torch.tensor(table[0]), levels=torch.tensor(table[1]), slopes=torch.tensor(table[2]))

    def forward(self, cells: Tensor, columns: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """Levels and slopes at (columns, n) cells."""
        knots = self.knots[columns]
        piece = _pieces(knots, cells)
        slopes = self.slopes[columns].gather(1, piece)
        return self.levels[columns].gather(1, piece) + slopes * (cells - knots.gather(1, piece)), slopes

    def inverse(self, values: Tensor, columns: Tensor | slice = slice(None)) -> Tensor:
        levels = self.levels[columns]
        piece = _pieces(levels, values)
        offset = (values - levels.gather(1, piece)) / self.slopes[columns].gather(1, piece)
        return self.knots[columns].gather(1, piece) + offset


def _pieces(edges: Tensor, values: Tensor) -> Tensor:
    return torch.searchsorted(edges, values.contiguous()).sub_(1).clamp_min_(0)
