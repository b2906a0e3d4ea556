"""From a user's table to its schema and its distinct rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fml.density.arrays import Floats
from fml.density.bounds import UNBOUNDED, Bounds
from fml.density.kinds.base import Column, Name
from fml.density.kinds.detection import KINDS, detect_columns
from fml.density.kinds.identifiers import Identifier
from fml.density.kinds.numbers import Constant
from fml.density.relations.discovery import discover
from fml.density.rows import Rows
from fml.density.schema import Schema
from fml.density.tables import as_frame, position_of, positions_of
from fml.limits import MAX_COLUMNS, MAX_ROWS, MIN_ROWS, require_within


class Survey(NamedTuple):
    schema: Schema
    rows: Rows
    bounds: list[Bounds]
    """Those that the user stated."""
    running: list[int]
    """The columns of numbers that rise steadily from row to row, as a clock does."""


def survey(
    table: Any,
    sample_weight: Any,
    given: Sequence[Name] | Name | None,
    kinds: Mapping[Name, str] | None,
    bounds: Mapping[Name, Sequence[Any]] | None,
    day_first: bool | None,
) -> Survey:
    if len(getattr(table, "shape", ())) == 2:
        require_within("rows", table.shape[0], MAX_ROWS, "Fit a random subset.")
        require_within("columns", table.shape[1], MAX_COLUMNS, "Choose fewer.")
    frame = as_frame(table)
    names, weights = list(frame), as_weights(sample_weight, len(frame))
    if not weights.all():
        frame, weights = frame[weights > 0], weights[weights > 0]
    if len(frame) < MIN_ROWS:
        raise ValueError(
            f"Too few rows: a density needs at least {MIN_ROWS}, and got {len(frame)} sample{'s' * (len(frame) != 1)}. "
            "Supply more rows."
        )
    conditions = positions_of(given, names, "given")
    stated = {names[position_of(name, names, "kinds")]: kind for name, kind in (kinds or {}).items()}
    columns = detect_columns(frame, weights, stated, [names[j] for j in conditions], day_first)
    if all(j in conditions or isinstance(column, Constant | Identifier) for j, column in enumerate(columns)):
        raise ValueError("No column is left to model: every column is constant, given, an id or free text.")
    values = np.array([column.read(frame[column.name]) for column in columns])
    limits = [UNBOUNDED] * len(columns)
    for name, ends in (bounds or {}).items():
        j = position_of(name, names, "bounds")
        limits[j] = _stated_bounds(columns[j], ends, frame[names[j]], values[j])
    rows = Rows.merged(values, weights, [column.grid for column in columns])
    if rows.observations.sum() < 2:
        raise ValueError("No column is left to model: every row is the same.")
    relations = discover(
        columns, rows, conditions, [names.index(name) for name in stated if stated[name] in KINDS], limits
    )
    return Survey(
        Schema(columns, isinstance(table, pd.DataFrame), conditions, relations),
        rows,
        limits,
        [j for j, column in enumerate(columns) if column.grid is not None and _is_running(values[j])],
    )


def as_weights(sample_weight: Any, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must hold one weight for each of {count} rows; got {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite and non-negative, and the weights cannot all be zero.")
    return weights


def _is_running(values: Floats) -> bool:
    if len(values) < 20 or not values[0] < values[-1] or not (values[1:] >= values[:-1]).all():
        return False
    steady = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - steady).max() < (0.02 + 1.5 / math.sqrt(len(values))) * (values[-1] - values[0]))


def _stated_bounds(column: Column, ends: Any, cells: pd.Series, values: Floats) -> Bounds:
    if column.grid is None:
        raise ValueError(f"Column {column.name!r} cannot have bounds, because its kind is {column.kind!r}.")
    if not isinstance(ends, Sequence | np.ndarray) or len(ends) != 2:
        raise ValueError(f"The bounds of {column.name!r} must be a pair (low, high), with None for an open end.")
    low, high = (
        default if end is None or end in (-math.inf, math.inf) else column.value_of(end)
        for end, default in zip(ends, UNBOUNDED, strict=True)
    )
    if (beyond := (values < low) | (values > high)).any():
        raise ValueError(
            f"Row {cells.index[beyond.argmax()]}, column {column.name!r}: {cells.iloc[beyond.argmax()]} is outside the "
            f"bounds {tuple(ends)}, as {beyond.sum():,} cells are in all. Widen the bounds, or empty those cells."
        )
    return low, high
