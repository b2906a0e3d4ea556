"""A fitted model together with its columns: a density in the user's units."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fml.density.columns import Column
from fml.density.grids import Floats
from fml.density.model import DensityModel
from fml.energy.weights import LogPartition

ROWS_AT_ONCE = 65_536


@dataclass
class FittedDensity:
    """Rows hold the modelled columns alone, with the given ones first."""

    columns: list[Column]
    model: DensityModel
    log_partition: LogPartition | None
    """None for a conditional density, which has one per context."""
    calibration: Floats
    """Sorted scores of rows that the model had not seen."""

    def encode(self, rows: Floats) -> Tensor:
        """Leading columns of rows as (columns, n) coordinates."""
        coordinates = np.empty(rows.shape[::-1], dtype=np.float32)
        for j, column in enumerate(self.columns[: rows.shape[1]]):
            coordinates[j] = column.encode(rows[:, j])
        return torch.from_numpy(coordinates).to(self.model.log_shares.device)

    def log_prob(self, rows: Floats) -> Floats:
        return np.concatenate([self._log_prob(rows[i : i + ROWS_AT_ONCE]) for i in range(0, len(rows), ROWS_AT_ONCE)])

    def _log_prob(self, rows: Floats) -> Floats:
        coordinates, given = self.encode(rows), self.model.given
        proposal, correction = self.model.terms(coordinates)
        if self.log_partition is None:
            correction = correction - self.model.context_log_partitions(coordinates[:given])
        scores = (proposal.double() + correction).cpu().numpy()
        for j in range(given, len(self.columns)):
            scores += self.columns[j].log_slope(rows[:, j])
        return scores if self.log_partition is None else scores - self.log_partition.value

    def sample(self, context: Floats, rng: torch.Generator) -> Floats:
        rows, given = np.empty((len(context), len(self.columns))), self.model.given
        rows[:, :given] = context
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            coordinates = self.model.sample(self.encode(context[part]), rng).double().cpu().numpy()
            for j in range(given, len(self.columns)):
                rows[part, j] = self.columns[j].decode(coordinates[j])
        return rows

    def tail_probability(self, scores: Floats) -> Floats:
        """The conformal p-value of each score among the calibration scores.

        Below the lowest of those it continues as an exponential tail, fitted to their lowest tenth.
        """
        known = self.calibration
        ranks = (1 + known.searchsorted(scores, side="right")) / (1 + len(known))
        lowest = known[: max(2, len(known) // 10)]
        # The median, since the calibration rows may hold wild ones of their own.
        scale = max(float(np.median(lowest[-1] - lowest)) / math.log(2), 1.0)
        return ranks * np.exp(np.minimum(scores - known[0], 0) / scale)
