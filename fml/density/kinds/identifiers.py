"""Ids and free text. The model learns only whether a cell is missing, and keeps none of them."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fml.density.arrays import Floats
from fml.density.kinds.base import Column, dtype_name

ID_NAME = re.compile(r"(?:^|[\W_])(?i:id|uuid|guid|key|index|idx)$|[a-z](?:Id|ID)$|^(?i:id)[\W_]|^Unnamed: 0$")
MIN_ROWS = 20
MIN_COLLISIONS = 9.0
"""Whole numbers are ids if none repeats, although chance would have given this many repeats."""
MIN_UNIQUE_SHARE, MIN_UNIQUE_SHARE_IF_EVIDENT = 0.5, 0.1
PROSE_WORDS = 5


@dataclass(frozen=True)
class Identifier(Column):
    is_prose: bool
    first: int
    """Samples count up from here: a round number above every id that was fitted."""

    @classmethod
    def fit(cls, cells: pd.Series, is_prose: bool) -> "Identifier":
        present = cells.dropna()
        if cells.dtype.kind not in "iuf":
            digits = present.astype(str).str.extract(rf"^(?:{re.escape(str(cells.name))} )?(\d{{1,18}})$")[0]
            present = digits.dropna().astype("int64")
        largest = max(int(present.max()), 0) if len(present) else 0
        unit = 10 ** max(len(str(largest)) - 2, 1)
        return cls(cells.name, dtype_name(cells), None, is_prose, (largest // unit + 1) * unit + 1 if largest else 1)

    @property
    def kind(self) -> str:
        return "text" if self.is_prose else "id"

    def read(self, cells: pd.Series) -> Floats:
        return np.where(cells.isna(), np.nan, 0.0)

    def write(self, values: Floats) -> pd.Series:
        dtype, last = pd.api.types.pandas_dtype(self.dtype), self.first + len(values)
        cells = pd.Series(np.arange(len(values), dtype=np.uint64) + np.uint64(self.first))
        if dtype.kind not in "iuf":
            cells = (f"{self.name} " + cells.astype("str")).astype(dtype if dtype.kind in "OU" else "str")
        elif last > 2 ** (8 * dtype.itemsize - 1 if dtype.kind != "f" else {4: 24, 8: 53}.get(dtype.itemsize, 11)):
            cells = cells.astype("Int64" if last < 2**63 else "UInt64")  # Its own dtype could not tell them apart.
        else:
            cells = cells.astype(dtype)
        return cells.mask(np.isnan(values))


def are_numeric_ids(present: pd.Series) -> bool:
    """From the cells of distinct rows."""
    if len(present) == 0 or (present.dtype.kind == "f" and (present.to_numpy(float) % 1 != 0).any()):
        return False
    named = ID_NAME.search(str(present.name)) is not None
    if present.dtype.kind in "iu" and max(int(present.max()), -int(present.min())) > 2**53:
        return present.nunique() > min(MIN_ROWS, len(present) / 2)
    if named:
        return present.nunique() > 0.9 * len(present)
    if len(present) < MIN_ROWS or not present.is_unique:
        return False
    gaps = np.diff(np.sort(present.to_numpy(np.float64)))
    step = math.gcd(*gaps[:1000].clip(max=2**53).astype(np.int64).tolist())
    # A typical gap, so that one far id does not hide that the others are packed.
    return bool(len(present) * step / (2 * np.quantile(gaps, 0.6)) > MIN_COLLISIONS and np.median(gaps) < 50 * step)


def kind_of_text(present: pd.Series) -> str:
    """One of "category", "id" and "text", from the cells of distinct rows."""
    counts = present.value_counts()
    unique_share, few = (counts == 1).sum() / len(present), counts.index[-200:].astype(str)
    words = np.mean([len(cell.split()) for cell in few])
    personal = ID_NAME.search(str(present.name)) or words >= PROSE_WORDS or few.str.contains("@|://").mean() > 0.5
    if len(counts) < 6 or unique_share <= (MIN_UNIQUE_SHARE_IF_EVIDENT if personal else MIN_UNIQUE_SHARE):
        return "category"
    return "text" if words >= 1.5 else "id"
