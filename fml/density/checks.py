"""Refusing tables that have no density, with the cause and the remedy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fml.density.columns import Column
from fml.density.grids import Floats
from fml.limits import MIN_ROWS

DEPENDENCE_TOLERANCE = 1e-6  # Relative to the columns' spread; above single-precision rounding.
MAX_ROWS_EXAMINED = 20_000


def listed(items: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def require_finite(values: Floats, names: Sequence[object], labels: pd.Index | None = None) -> None:
    broken = ~np.isfinite(values)
    if broken.any():
        rows = (np.flatnonzero(broken.any(1)) if labels is None else labels[broken.any(1)]).tolist()
        raise ValueError(
            f"NaN or infinite cells in columns {listed([names[j] for j in np.flatnonzero(broken.any(0)).tolist()])}, "
            f"rows {listed(rows)}. Drop those rows or fill the cells."
        )


def require_enough_rows(count: int) -> None:
    if count < MIN_ROWS:
        raise ValueError(
            f"Too few rows: a density needs at least {MIN_ROWS}, and got {count} sample{'s' * (count != 1)}. "
            "Supply more rows."
        )


def require_independent(values: Floats, columns: Sequence[Column], names: Sequence[object], given: int) -> None:
    """A column that the others determine confines the rows to a surface, where density is infinite.

    `values` are distinct rows. Given columns may depend on each other, as indicator columns do.
    """
    values = values[:: max(1, len(values) // MAX_ROWS_EXAMINED)]
    group = _linear_dependence(values, given) or _monotone_dependence(values, columns, given)
    if group:
        raise ValueError(
            f"Columns {listed([names[j] for j in group], 20)} are exactly dependent: {names[group[-1]]!r} is "
            "a function of the others, so the table has no density. Leave one of them out."
        )


def _linear_dependence(values: Floats, given: int) -> list[int]:
    rows, columns = values.shape
    if rows < columns + 3:  # So few rows always lie on some plane.
        return []
    centred = values - np.median(values, 0)
    spreads = [np.median(np.abs(cells[cells != 0])) if cells.any() else 1.0 for cells in centred.T]
    design = np.column_stack([np.ones(rows), centred / spreads])
    # Scaling a row keeps a linear relation, and stops one wild row from posing as one.
    design /= np.abs(design).max(1, keepdims=True)
    triangle = np.asarray(np.linalg.qr(design, mode="r"))
    sizes = np.linalg.norm(triangle, axis=0)
    for j in range(given + 1, columns + 1):
        if sizes[j] > 0 and abs(triangle[j, j]) < DEPENDENCE_TOLERANCE * sizes[j]:
            coefficients = np.linalg.lstsq(triangle[:, :j], triangle[:, j])[0]
            return [*np.flatnonzero(np.abs(coefficients * sizes[:j])[1:] > 1e-4 * sizes[j]).tolist(), j - 1]
    return []


def _monotone_dependence(values: Floats, columns: Sequence[Column], given: int) -> list[int]:
    """Such as a column beside its own logarithm. Rounded columns keep a finite density regardless."""
    if len(values) < 50:
        return []
    seen: dict[bytes, int] = {}
    for j, column in enumerate(columns):
        if column.step == 0:
            order = values[:, j].argsort(kind="stable")
            twin = seen.get(order.tobytes(), seen.get(order[::-1].tobytes()))
            if twin is not None and j >= given and (np.diff(values[order, j]) > 0).all():
                return [twin, j]
            seen[order.tobytes()] = j
    return []
