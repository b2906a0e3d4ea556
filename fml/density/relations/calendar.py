"""A date as two variables, its day and its time of day, so that samples keep opening hours and working days."""

from dataclasses import dataclass

import numpy as np

from fml.density.arrays import Flags, Floats
from fml.density.kinds.times import DAY
from fml.density.relations.base import Relation

EPOCH = np.datetime64("1970-01-01")
CYCLES = {"month start": (12.0,), "month end": (12.0,), "weekday": (5.0, 260.89), "day": (7.0, 365.2425)}
"""The units in which days can be counted, from the coarsest, with a week and a year in each."""
MIN_DAYS = {"month start": 3, "month end": 3, "weekday": 25, "day": 0}


@dataclass(frozen=True)
class Calendar(Relation):
    unit: str

    @classmethod
    def find(cls, column: int, values: Floats) -> "Calendar":
        days = np.unique(values[column] // DAY)
        candidates = (cls((column,), (), unit) for unit in CYCLES if np.isfinite(days).sum() >= MIN_DAYS[unit])
        return next(each for each in candidates if not each._misses(days).any())

    @property
    def size(self) -> int:
        return 2

    def reduce(self, values: Floats) -> Floats:
        days, seconds = np.divmod(values[self.targets[0]], DAY)
        return np.stack([self.count(days), seconds.round(6)])

    def restore(self, variables: Floats, values: Floats) -> Floats:
        return (DAY * self._days(variables[0]) + variables[1])[None]

    def broken(self, values: Floats) -> Flags:
        return self._misses(values[self.targets[0]] // DAY)

    def count(self, days: Floats) -> Floats:
        if self.unit == "day":
            return days
        dates = EPOCH + np.nan_to_num(days).astype("timedelta64[D]")
        counts = np.busday_count(EPOCH, dates) if self.unit == "weekday" else dates.astype("datetime64[M]")
        return counts.astype(np.int64) + 0 * days

    def _days(self, counts: Floats) -> Floats:
        if self.unit == "day":
            return counts
        whole, ends = np.nan_to_num(counts).astype(np.int64), int(self.unit == "month end")
        if self.unit == "weekday":
            dates = np.busday_offset(EPOCH, whole)
        else:
            dates = (whole + ends).astype("datetime64[M]").astype("datetime64[D]") - np.timedelta64(ends, "D")
        return dates.astype(np.int64) + 0 * counts

    def _misses(self, days: Floats) -> Flags:
        return np.abs(self._days(self.count(days)) - days) > 0
