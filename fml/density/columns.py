"""Between the user's units and the model's coordinates, one column at a time, in double precision."""

import math
from dataclasses import dataclass, field

import numpy as np

from fml.density.grids import Floats, find_grid

ATOM_WIDTH = 4e-3  # In model coordinates, where a column has unit variance.
MIN_ATOM_SHARE = 0.01
MIN_REPEATS = 5
QUANTILES = 512
FENCE_CURVATURE = 4.0


@dataclass
class Column:
    """The map u = (arcsinh((x - centre) / scale) - mean) / deviation, and the column's precision.

    This is Johnson's S_U family. It is nearly linear for a Gaussian column and logarithmic for a skewed
    one, and it brings any finite value within reach of single precision. Past the range of the data, the
    arcsinh gains a quadratic term; without it, a rare sample would be thousands of times too large.
    """

    step: float
    origin: float
    centre: float = 0.0
    scale: float = 1.0
    mean: float = 0.0
    deviation: float = 1.0
    fence_low: float = 0.0
    fence_high: float = 0.0
    floor: float | None = None
    ceiling: float | None = None
    """An extreme value that many rows sit on, such as a count's zero. Samples do not pass it."""
    atoms: list[float] = field(default_factory=list)
    """Values that many rows share exactly although the grid is fine or absent, such as an inflated zero."""

    @classmethod
    def fit(cls, cells: Floats, weights: Floats) -> "Column":
        values, inverse = np.unique(cells, return_inverse=True)
        counts = np.bincount(inverse, weights).astype(float)
        column = cls(*find_grid(values, counts))
        column._fit_warp(_dequantised_quantiles(values, counts, column.step), len(cells))
        extremes = np.arcsinh(column._standard(values[[0, -1]] + [-column.step, column.step]))
        column.fence_low, column.fence_high = extremes.tolist()
        common = values[(counts >= MIN_ATOM_SHARE * counts.sum()) & (np.bincount(inverse) >= MIN_REPEATS)]
        column.atoms = common[column.step * np.exp(column.log_slope(common)) < ATOM_WIDTH].tolist()
        repeats = counts if column.step else np.isin(values, column.atoms) * MIN_REPEATS
        column.floor, column.ceiling = (
            float(values[end]) if repeats[end] >= MIN_REPEATS or len(values) == 2 else None for end in (0, -1)
        )
        return column

    def encode(self, cells: Floats) -> Floats:
        angle = np.arcsinh(self._standard(cells))
        excess = self._past_fence(angle)
        return (angle + FENCE_CURVATURE * excess * np.abs(excess) - self.mean) / self.deviation

    def log_slope(self, cells: Floats) -> Floats:
        """log du/dx."""
        standard = self._standard(cells)
        stretch = 1 + 2 * FENCE_CURVATURE * np.abs(self._past_fence(np.arcsinh(standard)))
        return np.log(stretch / np.hypot(1, standard)) - math.log(self.scale * self.deviation)

    def dequantise(self, cells: Floats, rng: np.random.Generator) -> Floats:
        """Encode after spreading each cell over its rounding step, so that no value holds a point mass."""
        noise = rng.random(len(cells)) - 0.5
        atom = np.isin(cells, self.atoms)
        return self.encode(cells + np.where(atom, 0, self.step * noise)) + atom * ATOM_WIDTH * noise

    def decode(self, coordinates: Floats) -> Floats:
        """Back to the user's units, on the column's grid."""
        cells = self.centre + self.scale * self.unwarp(coordinates)
        if self.step:
            cells = self.origin + ((cells - self.origin) / self.step).round() * self.step
            cells = self._without_float_dust(cells)
        for atom, position in zip(self.atoms, self.encode(np.array(self.atoms)), strict=True):
            cells[np.abs(coordinates - position) <= ATOM_WIDTH / 2] = atom
        return np.clip(cells, self.floor, self.ceiling)

    def unwarp(self, coordinates: Floats) -> Floats:
        """(x - centre) / scale."""
        bent = coordinates * self.deviation + self.mean
        excess = self._past_fence(bent)
        return np.sinh(bent - excess + 2 * excess / (1 + np.sqrt(1 + 4 * FENCE_CURVATURE * np.abs(excess))))

    def _standard(self, cells: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip((cells - self.centre) / self.scale, -1e300, 1e300)

    def _past_fence(self, angle: Floats) -> Floats:
        return angle - angle.clip(self.fence_low, self.fence_high)

    def _without_float_dust(self, cells: Floats) -> Floats:
        """7.3 rather than 7.300000000000001, when the grid is a decimal one."""
        for decimals in range(16):
            grid = np.array([self.step, self.origin])
            if (np.abs(grid.round(decimals) - grid) < self.step * np.array([1e-12, 1e-3])).all():
                return cells.round(decimals) + 0.0
        return cells

    def _fit_warp(self, quantiles: Floats, rows: int) -> None:
        """Choose the centre and scale that make the column most nearly Gaussian."""
        median = float(np.median(quantiles))
        distance = np.abs(quantiles - median)
        spread = float(np.median(distance[distance > 0]))
        # A few wild cells should not bend the map for all the others.
        if (wild := distance > 100 * spread).mean() <= max(1.5 / QUANTILES, 1.5 / rows):
            quantiles = quantiles[~wild]
        standard = (quantiles - median) / spread
        beyond = np.array([0.05, 0.3, 1.0, 3.0])
        inner = np.quantile(standard, [0.02, 0.15, 0.3, 0.5, 0.7, 0.85, 0.98])
        centres = np.concatenate([standard[0] - beyond, inner, standard[-1] + beyond])
        scales = np.array([0.15, 0.45, 1.0, 2.2, 4.5, 15.0])
        candidates = (standard - centres[:, None, None]) / scales[:, None]
        angles = np.arcsinh(candidates)
        loss = np.log(angles.std(-1) * scales + 1e-300) + np.log1p(candidates**2).mean(-1) / 2
        # Rounded, so that a symmetric column's tie is not broken by its units.
        centre, scale = np.unravel_index(loss.round(7).argmin(), loss.shape)
        self.centre, self.scale = median + spread * float(centres[centre]), spread * float(scales[scale])
        self.mean = float(angles[centre, scale].mean())
        self.deviation = float(angles[centre, scale].std()) or 1.0


def _dequantised_quantiles(values: Floats, counts: Floats, step: float) -> Floats:
    """Evenly spaced quantiles, ascending, of a column whose values each fill their rounding step."""
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES * counts.sum()
    ends = counts.cumsum()
    index = ends.searchsorted(levels)
    quantiles = values[index] + step * (0.5 - (ends[index] - levels) / counts[index])
    return np.sort(quantiles) if np.ptp(quantiles) > 0 else values
