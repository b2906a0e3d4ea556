"""Between a number's own units and the model's coordinates, in double precision."""

import math
from dataclasses import dataclass

import numpy as np

from fml.density.arrays import Floats, spread_of

QUANTILES = 512
BEND_COST = 3.0  # Nats that a bent map must gain over one that is nearly straight.
FENCE_CURVATURE, FENCE_ROWS = 4.0, 60


@dataclass(frozen=True)
class Warp:
    """The map u = (arcsinh((x - centre) / scale) - mean) / deviation.

    This is Johnson's S_U family. It is nearly linear for a Gaussian column and logarithmic for a skewed
    one, and it brings any finite value within reach of single precision. Past the range of the data, the
    arcsinh gains a quadratic term; without it, a rare sample would be thousands of times too large.
    """

    centre: float
    scale: float
    mean: float
    deviation: float
    fence_low: float
    fence_high: float

    @classmethod
    def fit(cls, values: Floats, weights: Floats, step: float, rows: float) -> "Warp":
        """The centre and scale that make sorted, distinct `values` most nearly Gaussian."""
        quantiles = _dequantised_quantiles(values, weights, step)
        median = float(np.median(quantiles))
        distance, spread = np.abs(quantiles - median), spread_of(quantiles)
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
        loss += BEND_COST / rows * (scales < scales[-1])
        # Rounded, so that a symmetric column's tie is not broken by its units.
        best = np.unravel_index(loss.round(7).argmin(), loss.shape)
        centre, scale = median + spread * float(centres[best[0]]), spread * float(scales[best[1]])
        fences = np.arcsinh(_standard(values[[0, -1]] + [-step, step], centre, scale))
        mean, deviation = float(angles[best].mean()), float(angles[best].std()) or 1.0
        # New values often pass the range of a few.
        fences += np.array([-1, 1]) * deviation * min(FENCE_ROWS / rows, 1.5)
        return cls(centre, scale, mean, deviation, *fences.tolist())

    def __call__(self, values: Floats) -> Floats:
        angle = np.arcsinh(_standard(values, self.centre, self.scale))
        excess = self._past_fence(angle)
        return (angle + FENCE_CURVATURE * excess * np.abs(excess) - self.mean) / self.deviation

    def log_slope(self, values: Floats) -> Floats:
        """log du/dx."""
        angle = np.arcsinh(_standard(values, self.centre, self.scale))
        stretch = 1 + 2 * FENCE_CURVATURE * np.abs(self._past_fence(angle))
        return np.log(stretch / np.cosh(angle)) - math.log(self.scale * self.deviation)

    def inverse(self, coordinates: Floats) -> Floats:
        bent = coordinates * self.deviation + self.mean
        excess = self._past_fence(bent)
        angle = bent - excess + 2 * excess / (1 + np.sqrt(1 + 4 * FENCE_CURVATURE * np.abs(excess)))
        return self.centre + self.scale * np.sinh(angle.clip(-600, 600))

    @property
    def seen(self) -> tuple[float, float]:
        """The coordinates of the fences."""
        return (self.fence_low - self.mean) / self.deviation, (self.fence_high - self.mean) / self.deviation

    def _past_fence(self, angle: Floats) -> Floats:
        return angle - angle.clip(self.fence_low, self.fence_high)


def _standard(values: Floats, centre: float, scale: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip((values - centre) / scale, -1e300, 1e300)


def _dequantised_quantiles(values: Floats, counts: Floats, step: float) -> Floats:
    """Evenly spaced quantiles, ascending, of a column whose values each fill their rounding step."""
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES * counts.sum()
    ends = counts.cumsum()
    index = ends.searchsorted(levels)
    quantiles = values[index] + step * (0.5 - (ends[index] - levels) / counts[index])
    return np.sort(quantiles) if np.ptp(quantiles) > 0 else values
