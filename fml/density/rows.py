"""Training rows: duplicates merged into weights, a held-out part that shares none of them, and draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fml.density.columns import Column
from fml.density.grids import Floats

WINSOR_LIMIT = 8.0  # In model coordinates. A wilder cell trains as if it were here, and scores as it is.


@dataclass(frozen=True)
class Rows:
    """Distinct rows, their weights, and how many independent observations each stands for."""

    values: Floats
    weights: Floats
    observations: NDArray[np.int64]

    @classmethod
    def merged(cls, values: Floats, weights: Floats) -> "Rows":
        """In sorted order, so that neither the order of rows nor repeating them for weight matters."""
        order = values[:, 0].argsort()
        if (np.diff(values[order, 0]) == 0).any():
            order = np.lexsort(values.T[::-1])
        values = values[order]
        starts = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]).any(1)])
        distinct = values if len(starts) == len(values) else values[starts]
        return cls(distinct, np.add.reduceat(weights[order], starts), np.ones(len(starts), dtype=np.int64))

    @property
    def effective_count(self) -> float:
        """Kish's effective number of observations."""
        shares = self.weights / self.weights.sum()
        return float(1 / (shares**2 / self.observations).sum())

    def with_chance_ties(self, columns: Sequence[Column]) -> "Rows":
        """Count repeats as separate observations where the grid is so full that rows coincide by chance.

        That is where a neighbouring cell is occupied too. Anywhere else, a repeat is a copy.
        """
        if not all(column.step for column in columns):
            return self
        steps, origins = np.array([(column.step, column.origin) for column in columns]).T
        cells = np.clip((self.values - origins) / steps, -1e18, 1e18).round().astype(np.int64)
        strides = np.random.default_rng(0).integers(2**62, size=len(columns))
        keys = cells @ strides  # A hash, which may overflow.
        repeated = np.flatnonzero(self.weights >= 2 * min(self.weights.min(), 1))
        neighbours = keys[repeated, None] + np.r_[strides, -strides]
        crowded = repeated[np.isin(neighbours, keys).any(1)]
        observations = self.observations.copy()
        observations[crowded] = np.clip(self.weights[crowded].round(), 1, 2**40)
        return Rows(self.values, self.weights, observations)

    def split(self, share: float, rng: np.random.Generator) -> tuple["Rows", "Rows"]:
        """The rows to train on and about `share` of the observations held out, at least one of each."""
        order = rng.permutation(len(self.values))
        quota = max(share, 1 / self.observations.sum())
        held = np.empty_like(self.observations)
        held[order] = np.diff(np.floor(self.observations[order].cumsum() * quota + 1e-9), prepend=0)
        return self._part(self.observations - held), self._part(held)

    def _part(self, observations: NDArray[np.int64]) -> "Rows":
        kept = observations > 0
        return Rows(self.values[kept], (self.weights * observations / self.observations)[kept], observations[kept])

    def resample(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Shuffled indices in proportion to weight, by systematic resampling."""
        ends = self.weights.cumsum()
        levels = (np.arange(count) + rng.uniform(0.01, 0.99)) * (ends[-1] / count)
        return rng.permutation(ends.searchsorted(levels))

    def draw(self, count: int, columns: Sequence[Column], given: int, rng: np.random.Generator) -> Tensor:
        """Equally weighted, dequantised coordinates, shaped (columns, count). Given columns get no noise."""
        index = self.resample(count, rng)
        coordinates = np.empty((len(columns), count), dtype=np.float32)
        for j, column in enumerate(columns):
            cells = self.values[index, j]
            coordinates[j] = column.encode(cells) if j < given else column.dequantise(cells, rng)
        return torch.from_numpy(coordinates).clamp_(-WINSOR_LIMIT, WINSOR_LIMIT)
