"""The precision at which a column was recorded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fml.density.arrays import Flags, Floats

MIN_SHARE_ON_GRID = 0.9  # A few averaged or imputed cells do not unmake a grid.
TOLERANCE = 0.02  # In steps.
MAX_DIVISOR, MIN_SURE_ROWS = 10, 100


@dataclass(frozen=True)
class Grid:
    """The values origin + k·step. A step of 0 stands for all real numbers."""

    step: float = 0.0
    origin: float = 0.0
    holds_all: bool = False
    """Whether it holds every one of so many fitted values that a value off it is a surprise."""

    def positions(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (values - self.origin) / self.step

    def snap(self, values: Floats) -> Floats:
        """The nearest values on the grid: 7.3 and not 7.300000000000001, if it is a decimal one."""
        if not self.step:
            return values
        with np.errstate(over="ignore", invalid="ignore"):
            snapped = self.origin + self.positions(values).round() * self.step
            snapped = snapped if self._decimals is None else snapped.round(self._decimals) + 0.0
        return np.where(np.isfinite(snapped), snapped, values)

    def misses(self, values: Floats) -> Flags:
        with np.errstate(invalid="ignore"):
            return np.abs(self.snap(values) - values) > TOLERANCE * self.step

    def inwards(self, low: float, high: float) -> tuple[float, float]:
        """The outermost values of the grid between two bounds."""
        if not self.step:
            return low, high
        first, last = self.positions(np.array([low, high]))
        cells = np.array([np.ceil(first - TOLERANCE), np.floor(last + TOLERANCE)])
        low, high = self.snap(self.origin + cells * self.step).tolist()
        return low, high

    @cached_property
    def _decimals(self) -> int | None:
        grid, allowed = np.array([self.step, self.origin]), self.step * np.array([1e-12, 1e-3])
        return next((places for places in range(16) if (np.abs(grid.round(places) - grid) < allowed).all()), None)


def find_grid(values: Floats, counts: Floats) -> Grid:
    """The coarsest grid that holds nearly every row.

    `values` are a column's sorted distinct values, and `counts` their numbers of rows. The search reads
    gaps and not decimal digits, so that it finds the same grid in any units.
    """
    origin = float(values[counts.argmax()])
    gaps = np.diff(values)
    gaps = gaps[gaps > 8 * np.spacing(np.abs(values[1:]))]  # 0.1 + 0.2 and 0.3 are one value.
    if len(gaps) == 0:
        return Grid(0.0, origin)
    seeds = np.unique(np.quantile(gaps, [0, 0.1, 0.5, 0.9], method="lower"))
    nearest = np.argsort(np.abs(values - origin), kind="stable")
    offsets, counts = (values - origin)[nearest], counts[nearest]
    # With few distinct values, a candidate could fit by chance unless it must fit closely.
    tolerance = TOLERANCE if len(values) >= 12 else TOLERANCE / 100
    for candidate in np.sort((seeds[:, None] / np.arange(1, MAX_DIVISOR + 1)).ravel())[::-1]:
        if step := _confirmed_step(offsets, counts, candidate, tolerance):
            return Grid(step, origin, counts.sum() >= MIN_SURE_ROWS and not Grid(step, origin).misses(values).any())
    return Grid(_decimal_step(values), origin)


def _confirmed_step(offsets: Floats, counts: Floats, step: float, tolerance: float) -> float:
    """Work outwards from the origin, refining the step, since a gap's rounding error grows with distance."""
    size = 16
    while True:
        position = offsets[:size].clip(-1e14 * step, 1e14 * step) / step
        index = position.round()
        fits = (np.abs(position - index) < tolerance) & (np.abs(index) < 1e13)  # Further out, all floats fit.
        if fits.mean() < 0.3 or not index[fits].any():
            return 0.0
        step = float(index[fits] @ offsets[:size][fits] / (index[fits] @ index[fits]))
        if size >= len(offsets):
            break
        size *= 4
    # The origin fits by construction; a heavy one, such as zero, must not vote.
    if counts[1:][fits[1:]].sum() < MIN_SHARE_ON_GRID * counts[1:].sum():
        return 0.0
    # One far value would fit any step. The others must spread over several cells, or be all there is.
    cells = len(np.unique(index[fits]))
    if (cells < 3 and not fits.all()) or cells < len(offsets) / 4:
        return 0.0
    for digits in (2, 4, 6, 9):
        tidy = float(f"{step:.{digits}g}")
        if abs(tidy - step) * np.abs(index[fits]).max() < tolerance * step / 10:
            return tidy
    return step


def _decimal_step(values: Floats) -> float:
    """A sparse column, such as prices, is on a decimal grid finer than any of its gaps."""
    largest = np.abs(values).max()
    for decimals in range(7):
        if largest * 10**decimals < 1e13 and np.array_equal(values.round(decimals), values):
            return 10.0**-decimals
    return 0.0
