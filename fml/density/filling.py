"""Putting values into the empty cells of a user's table."""

from typing import Any

import numpy as np
import pandas as pd

from fml.dates import spelled_like
from fml.density.arrays import Flags, Floats, Indices
from fml.density.kinds.base import is_text
from fml.density.kinds.times import Date
from fml.density.schema import Schema
from fml.density.tables import as_frame


def filled(table: Any, schema: Schema, values: Floats, holes: Flags) -> Any:
    """A copy of the table with `values` in its holes. Every other cell, column and label stays as it was."""
    frame, is_frame = as_frame(table).copy(), isinstance(table, pd.DataFrame)
    for j in np.flatnonzero(holes.any(1)):
        column, rows = schema.columns[j], np.flatnonzero(holes[j] & ~np.isnan(values[j]))
        position = frame.columns.get_loc(column.name) if schema.named and is_frame else j
        cells, new = frame.iloc[:, position], column.write(values[j, rows])
        if isinstance(column, Date) and new.dtype.kind == "M" and is_text(cells):
            new = spelled_like(new, cells, column.day_first)
        frame.isetitem(position, _with_cells(cells, rows, new))
    return frame.set_axis(table.columns, axis=1) if is_frame else frame.to_numpy()


def _with_cells(cells: pd.Series, rows: Indices, new: pd.Series) -> pd.Series:
    """In the dtype that the column had, unless that cannot hold them, as when it was empty."""
    if len(rows) == len(cells):
        return new.set_axis(cells.index)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.add_categories([cell for cell in new.unique() if cell not in cells.cat.categories])
    cells = cells.copy()
    try:
        cells.iloc[rows] = new.astype(cells.dtype).array if cells.dtype.kind in "fmMO" else new.array
    except (TypeError, ValueError):
        cells = cells.astype(object)
        cells.iloc[rows] = new.to_numpy(object)
    return cells
