"""An increasing, piecewise-linear map, which is a view of a number's coordinate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fml.density.arrays import Floats

NARROW = 1e-6
"""Below this width an interval is measured by the slope at its centre, because a difference would lose digits."""


@dataclass(frozen=True)
class PiecewiseLinear:
    """Through ascending knots and levels. The outer pieces continue for ever."""

    knots: Floats
    levels: Floats

    @classmethod
    def identity(cls) -> "PiecewiseLinear":
        return cls(np.arange(2.0), np.arange(2.0))

    def __call__(self, points: Floats) -> Floats:
        return self._with_slopes(points)[0]

    def inverse(self, levels: Floats) -> Floats:
        piece = self.levels[1:-1].searchsorted(levels)
        return self.knots[piece] + (levels - self.levels[piece]) / self._slopes[piece]

    def of_intervals(self, centres: Floats, widths: Floats) -> tuple[Floats, Floats]:
        """The centres and widths of the intervals' images."""
        if (narrow := widths < NARROW).all():
            levels, slopes = self._with_slopes(centres)
            return levels, slopes * widths
        # A cell's edge is often a knot, so the slope is read from just inside it.
        (lower, slopes), upper = self._with_slopes(centres - (0.5 - 1e-9) * widths), self(centres + widths / 2)
        return (lower + upper) / 2, np.where(narrow, slopes * widths, upper - lower)

    def _with_slopes(self, points: Floats) -> tuple[Floats, Floats]:
        piece = self.knots[1:-1].searchsorted(points)
        slopes = self._slopes[piece]
        return self.levels[piece] + slopes * (points - self.knots[piece]), slopes

    @cached_property
    def _slopes(self) -> Floats:
        return np.diff(self.levels) / np.diff(self.knots)
