"""Categories: text, booleans, pandas' own, or any values that the user calls so."""

import datetime
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fml.density.arrays import Floats
from fml.density.kinds.base import Column, dtype_name
from fml.limits import MAX_LEVEL_LENGTH, MAX_LEVELS, require_within
from fml.wording import listed

UNSEEN = -1.0
LEVEL_TYPES = (str, bool, int, float, datetime.date, pd.Interval)


@dataclass(frozen=True)
class Category(Column):
    """A value is the position of its level."""

    levels: list[Any]
    ordered: bool

    @classmethod
    def fit(cls, cells: pd.Series) -> "Category":
        own = cells.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else None
        found = cells.dropna().unique() if own is None else own.categories
        remedy = "Merge rare levels, or give the column the kind 'text'."
        require_within(f"levels in column {cells.name!r}", len(found), MAX_LEVELS, remedy)
        levels = [level.item() if isinstance(level, np.generic) else level for level in found.tolist()]
        if odd := [level for level in levels if not isinstance(level, LEVEL_TYPES)]:
            raise ValueError(f"Column {cells.name!r} holds {odd[0]!r}. Convert it to text, numbers or dates.")
        longest = max((len(level) for level in levels if isinstance(level, str)), default=0)
        require_within(f"characters in a level of column {cells.name!r}", longest, MAX_LEVEL_LENGTH, remedy)
        if own is None:
            levels.sort(key=lambda level: (type(level).__name__, level))
        return cls(cells.name, dtype_name(cells), None, levels, own is not None and bool(own.ordered))

    @property
    def kind(self) -> str:
        return "category"

    def read(self, cells: pd.Series) -> Floats:
        codes, distinct = pd.factorize(cells)
        exact, spelled = self._positions
        found = [exact.get(cell, spelled.get(_spelling(cell), UNSEEN)) for cell in distinct.tolist()]
        return np.array([*found, np.nan])[codes]

    def write(self, values: Floats) -> pd.Series:
        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        if self.dtype == "category":
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(self.levels), self.ordered))
        levels = pd.Series(self.levels, dtype=object).astype(self.dtype)
        cells = levels.array.take(codes, allow_fill=True)
        return pd.Series(cells, dtype=object if self.dtype == "object" else None)

    def describe(self, value: float) -> str:
        return f"a level other than {listed(self.levels)}" if value == UNSEEN else super().describe(value)

    @cached_property
    def _positions(self) -> tuple[dict[Any, int], dict[str, int]]:
        return (
            {level: position for position, level in enumerate(self.levels)},
            {_spelling(level): position for position, level in enumerate(self.levels)},
        )


def _spelling(cell: Any) -> str:
    """What a level has in common with itself when a file has turned it into text: 3, 3.0 and "3"; True and "TRUE"."""
    text = unicodedata.normalize("NFKC", str(cell)).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return text.removesuffix(".0") if text.removesuffix(".0").lstrip("-").isdecimal() else text
