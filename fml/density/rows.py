"""Training rows: duplicates merged into weights, and a held-out part that shares none of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fml.density.arrays import Flags, Floats, Indices, summed
from fml.density.grids import Grid

HEAVY = 5
"""A row with this many times the usual number of copies, such as a row of zeros, is a common outcome and no copy."""


@dataclass(frozen=True)
class Rows:
    """Distinct rows, their weights, and how many independent observations each stands for."""

    values: Floats
    weights: Floats
    observations: Indices

    @classmethod
    def merged(cls, values: Floats, weights: Floats, grids: Sequence[Grid | None]) -> "Rows":
        """In sorted order, so that neither the order of rows nor repeating them for weight matters.

        Whole weights are numbers of copies. Repeats count as observations only where they could arise by chance.
        """
        ranks = _lexical_ranks(values)
        first = np.empty(ranks.max() + 1, np.int64)
        first[ranks] = np.arange(len(ranks))
        totals = summed(ranks, weights)
        copies = totals if (weights == weights.round()).all() else np.bincount(ranks)
        values, observations = values[:, first], np.ones(len(first), np.int64)
        if (copies > 1).any():
            heavy = copies >= HEAVY * (usual := np.median(copies))
            observations = np.where(_crowded(values, grids), copies, np.where(heavy, copies / usual, 1))
        return cls(values, totals, observations.clip(1, 2**40).round().astype(np.int64))

    @property
    def effective_count(self) -> float:
        """Kish's effective number of observations."""
        shares = self.weights / self.weights.sum()
        return float(1 / (shares**2 / self.observations).sum())

    def holding(self, values: Floats) -> "Rows":
        return replace(self, values=values)

    def split(self, share: float, rng: np.random.Generator) -> tuple["Rows", "Rows"]:
        """The rows to train on and about `share` of the observations held out, at least one of each."""
        order = rng.permutation(len(self.weights))
        quota = max(share, 1 / self.observations.sum())
        held = np.empty_like(self.observations)
        held[order] = np.diff(np.floor(self.observations[order].cumsum() * quota + 1e-9), prepend=0)
        return self._part(self.observations - held), self._part(held)

    def resample(self, count: int, rng: np.random.Generator) -> Indices:
        """Shuffled indices in proportion to weight, by systematic resampling."""
        ends = self.weights.cumsum()
        levels = (np.arange(count) + rng.uniform(0.01, 0.99)) * (ends[-1] / count)
        return rng.permutation(ends.searchsorted(levels))

    def representative(self, limit: int, rng: np.random.Generator) -> Floats:
        """At most `limit` equally weighted rows: each observation once, unless their weights differ."""
        even = np.ptp(self.weights / self.observations) <= 1e-9 * self.weights.max()
        return self.values[:, self.resample(min(limit, int(self.observations.sum()) * (1 if even else 2)), rng)]

    def _part(self, observations: Indices) -> "Rows":
        kept = observations > 0
        return Rows(self.values[:, kept], (self.weights * observations / self.observations)[kept], observations[kept])


def _lexical_ranks(values: Floats) -> Indices:
    """Equal rows get equal ranks. Columns are read only until all the rows differ."""
    ranks = np.zeros(values.shape[1], np.int64)
    for cells in values:
        distinct, own = np.unique(cells, return_inverse=True)
        combined, ranks = np.unique(ranks * len(distinct) + own, return_inverse=True)
        if len(combined) == len(ranks):
            break
    return ranks


def _crowded(values: Floats, grids: Sequence[Grid | None]) -> Flags:
    """Rows that have a neighbour: one that differs by a step of one grid, or by the next level of one category."""
    strides = np.random.default_rng(0).integers(2**62, size=len(grids))
    keys, steps = np.zeros(values.shape[1], np.int64), []
    for cells, grid, stride in zip(values, grids, strides, strict=True):
        if grid is None or grid.step:
            positions = cells if grid is None else grid.positions(cells)
            keys += stride * np.nan_to_num(positions, nan=-1).clip(-1e18, 1e18).round().astype(np.int64)  # A hash.
            steps.append(stride)
        else:
            keys += stride * np.unique(cells, return_inverse=True)[1]
    ordered, crowded = np.sort(keys), np.full(len(keys), len(keys) <= 3)
    for step in (*steps, *(-stride for stride in steps)):
        crowded |= ordered[ordered.searchsorted(keys + step).clip(max=len(keys) - 1)] == keys + step
    return crowded
