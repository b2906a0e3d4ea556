"""The part of a number that a density describes, as against the values that have a probability of their own."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fml.density.arrays import Flags, Floats
from fml.density.bounds import UNBOUNDED, Bounds, outside
from fml.density.grids import Grid
from fml.density.variables.piecewise import NARROW, PiecewiseLinear
from fml.density.variables.warp import Warp

POINT_WIDTH = 1e-7
"""In coordinates. A continuous value is a cell of this width, so that one formula serves it and a rounded one."""
REACH = 30.0  # In coordinates: how far past the data an open end is taken to lie.


@dataclass(frozen=True)
class Body:
    """It has two views: its coordinate, where smooth relations are simplest, and its normal score."""

    grid: Grid
    bounds: Bounds
    warp: Warp
    scores: PiecewiseLinear

    @property
    def is_bounded(self) -> bool:
        return self.bounds != UNBOUNDED

    def cells(self, values: Floats) -> tuple[Floats, Floats]:
        """The centres and widths, in coordinates, of the cells that hold the values. The centre stands in for none."""
        values = np.where(np.isfinite(values), values, self.warp.centre)
        if not (step := self.grid.step):
            return self.warp(values), np.full_like(values, POINT_WIDTH)
        values = self.grid.snap(values)
        lower, upper = self.warp(values - step / 2), self.warp(values + step / 2)
        widths = upper - lower
        if (narrow := widths < 10 * NARROW).any():
            widths[narrow] = np.exp(self.warp.log_slope(values[narrow]) + math.log(step)).clip(1e-25)
        return (lower + upper) / 2, widths

    def has_cells_for(self, atoms: Floats) -> Flags:
        return (self.grid.step > 0) & ~self.grid.misses(atoms) & ~outside(atoms, self.bounds, self.grid)

    def value_at(self, coordinates: Floats) -> Floats:
        return self.grid.snap(self.warp.inverse(coordinates)).clip(*self.bounds)

    @cached_property
    def support(self) -> Floats:
        """The coordinates between which all of its mass lies."""
        edges = self.warp(np.add(self.bounds, [-self.grid.step / 2, self.grid.step / 2]))
        low, high = np.clip(self.warp.seen, -REACH, REACH)
        return edges.clip(low - REACH, high + REACH)
