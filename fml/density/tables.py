"""Whatever a user passes as a table, as a DataFrame with plain labels."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from fml.density.kinds.base import Name
from fml.wording import listed


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        labels = [int(name) if isinstance(name, Integral) else str(name) for name in table.columns]
        if repeated := [name for name, count in Counter(labels).items() if count > 1]:
            raise ValueError(f"More than one column is named {listed(repeated)}. Rename them.")
        frame = table.set_axis(pd.Index(labels, object), axis=1)
    else:
        if issparse(table):
            raise TypeError("Sparse data is not supported. Convert it with toarray().")
        array = np.asarray(table)
        array = np.asarray(table, dtype=object) if array.dtype.kind in "US" else array
        if array.ndim != 2:
            raise ValueError(
                f"Expected a 2D table, but got {array.ndim}D data. Reshape your data with reshape(-1, 1) if it is one "
                "column, or reshape(1, -1) if it is one row."
            )
        frame = pd.DataFrame(
            array.astype(np.float64) if array.dtype.kind in "iuf" and not _is_huge(array) else array,
            columns=pd.Index(range(array.shape[1]), object),
        )
    for size, noun in zip(frame.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"Found a table with 0 {noun}(s) (shape={frame.shape}) while a minimum of 1 is required.")
    return frame


def position_of(name: Name, names: Sequence[Name], role: str) -> int:
    """A column's, from its label or else its position."""
    if name in names:
        return names.index(name)
    if isinstance(name, Integral) and 0 <= name < len(names):
        return int(name)
    raise ValueError(f"The {role} column {name!r} is not in the table, which has {listed(names)}.")


def positions_of(wanted: Sequence[Name] | Name | None, names: Sequence[Name], role: str) -> list[int]:
    wanted = [] if wanted is None else [wanted] if isinstance(wanted, str | int | np.integer) else list(wanted)
    return list(dict.fromkeys(position_of(name, names, role) for name in wanted))


def _is_huge(array: np.ndarray) -> bool:
    """Whole numbers that floats could not tell apart."""
    return array.dtype.kind != "f" and array.size > 0 and int(array.max()) > 2**53
