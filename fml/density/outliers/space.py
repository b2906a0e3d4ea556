"""The space in which rows are near or far: numbers scaled and also whitened, and a corner for each state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from fml.density.arrays import Floats
from fml.density.variables.variable import Variable
from fml.proposals.base import chunks

FAR, USUAL = 1e6, 6.0  # In scales.
WHITENING_RIDGE = 0.01
STATE_DISTANCE = 2.0


@dataclass(frozen=True)
class Space:
    chosen: list[int]
    """The variables that count."""
    centres: Floats
    scales: Floats
    matrix: Floats

    @classmethod
    def fit(cls, variables: Sequence[Variable], chosen: list[int], rows: Floats) -> "Space":
        numbers = _numbers(variables, chosen, rows)
        centres = np.array([np.median(each[~np.isnan(each)]) if np.isfinite(each).any() else 0 for each in numbers])[
            :, None
        ]
        offsets = np.nan_to_num(numbers - centres)
        gaps = np.abs(offsets)
        # The mean gap, which serves a column that is mostly one value, without the few largest.
        scales = 1.25 * gaps.clip(max=np.quantile(gaps, 0.999, axis=1, keepdims=True)).mean(1, keepdims=True)
        scales = np.where(scales > 0, scales, np.where(gaps.any(1), gaps.max(1, initial=0) / USUAL, 1.0)[:, None])
        scaled = (offsets / scales).clip(-3 * USUAL, 3 * USUAL)
        deviations = np.where(scaled.std(1) > 0, scaled.std(1), 1.0)
        standard = (scaled - scaled.mean(1, keepdims=True)) / deviations[:, None]
        variances, directions = np.linalg.eigh(standard @ standard.T / rows.shape[1])
        whitening = directions.T / deviations / np.sqrt(variances.clip(0) + WHITENING_RIDGE)[:, None]
        # The two halves count equally. The triangular factor measures the same distances in half the space.
        matrix = np.linalg.qr(np.vstack([np.eye(len(scaled)), 0.7 * whitening]) / 1.2, mode="r")
        return cls(chosen, centres, scales, np.asarray(matrix))

    def scaled(self, variables: Sequence[Variable], rows: Floats) -> Floats:
        """(numbers, n), with NaN where there is none."""
        with np.errstate(over="ignore"):
            return ((_numbers(variables, self.chosen, rows) - self.centres) / self.scales).clip(-FAR, FAR)

    def corners(self, variables: Sequence[Variable], rows: Floats) -> Floats:
        parts = [np.empty((0, rows.shape[1]))]
        for j in self.chosen:
            if (variable := variables[j]).grid is None:
                states = variable.encode(rows[j]).states
                parts.append(STATE_DISTANCE / 2**0.5 * (states == np.arange(variable.states)[:, None]))
            elif variable.missing_state is not None:
                parts.append(STATE_DISTANCE * np.isnan(rows[j])[None])
        return np.concatenate(parts)

    def points(self, variables: Sequence[Variable], rows: Floats) -> Floats:
        return np.vstack([self.matrix @ np.nan_to_num(self.scaled(variables, rows)), self.corners(variables, rows)])


def nearest_distances(points: Floats, references: Floats, count: int) -> Floats:
    """(n, count), in no order."""
    others, parts = torch.from_numpy(references.T.copy()), []
    for part in chunks(points.shape[1], 256):
        distances = torch.cdist(torch.from_numpy(points[:, part].T.copy()), others).numpy()
        parts.append(np.partition(distances, count - 1, axis=1)[:, :count].copy())
    return np.concatenate(parts)


def _numbers(variables: Sequence[Variable], chosen: list[int], rows: Floats) -> Floats:
    numbers = rows[[j for j in chosen if variables[j].grid is not None]]
    return np.where(np.isfinite(numbers), numbers, np.nan)
