"""Which of a table's columns are given, modelled or constant, and reading them from what users pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from fml.density.checks import listed, require_finite
from fml.density.grids import Floats
from fml.limits import MAX_COLUMNS, MAX_ROWS, require_within

Name = str | int


@dataclass
class Layout:
    """Columns are referred to by their position in the fitted table."""

    names: list[Name]
    """A DataFrame's labels, or an array's positions."""
    named: bool
    integer: list[bool]
    given: list[int]
    constants: list[tuple[int, float]]

    @classmethod
    def read(cls, table: Any, given: Sequence[Name] | Name | None) -> tuple["Layout", Floats]:
        """The layout and the values of a table to be fitted."""
        if len(getattr(table, "shape", ())) == 2:
            require_within("rows", table.shape[0], MAX_ROWS, "Fit a random subset.")
            require_within("columns", table.shape[1], MAX_COLUMNS, "Choose fewer.")
        if isinstance(table, pd.DataFrame):
            names, values = _labels(table), _numbers(table)
            integer = [pd.api.types.is_integer_dtype(dtype) for dtype in table.dtypes]
            require_finite(values, names, table.index)
        else:
            values = _numbers(table)
            names, integer = list(range(values.shape[1])), [False] * values.shape[1]
            require_finite(values, names)
        layout = cls(names, isinstance(table, pd.DataFrame), integer, [], [])
        wanted = [] if given is None else [given] if isinstance(given, str | int | np.integer) else list(given)
        layout.given = list(dict.fromkeys(layout._position(name) for name in wanted))
        return layout, values

    def find_constants(self, values: Floats) -> None:
        constant = values.max(0) - values.min(0) <= 4 * np.spacing(np.abs(values[0]))
        self.constants = [(int(j), float(values[0, j])) for j in np.flatnonzero(constant)]
        if len(self.modelled) == len(self.context):
            raise ValueError("No column is left to model: every column is constant or given.")

    @property
    def context(self) -> list[int]:
        return [j for j in self.given if j not in dict(self.constants)]

    @property
    def modelled(self) -> list[int]:
        """The model's own order of columns: context first."""
        return self.context + [j for j in range(len(self.names)) if j not in {*self.given, *dict(self.constants)}]

    def names_of(self, positions: Sequence[int]) -> list[Name]:
        return [self.names[j] for j in positions]

    def select(self, table: Any, wanted: list[int]) -> Floats:
        """The `wanted` columns: by name if both tables have names, and otherwise by position."""
        names = self.names_of(wanted)
        if self.named and isinstance(table, pd.DataFrame):
            positions = {name: j for j, name in enumerate(_labels(table))}
            if missing := [name for name in names if name not in positions]:
                raise ValueError(
                    f"The table lacks the fitted columns {listed(missing)}. It has {listed(list(positions))}."
                )
            values = _numbers(table.iloc[:, [positions[name] for name in names]]) if wanted else table.iloc[:, :0]
        else:
            values = _numbers(table)
            if wanted == self.context and values.shape[1] == len(self.given):
                values = values[:, [self.given.index(j) for j in wanted]]
            elif values.shape[1] != len(self.names):
                raise ValueError(
                    f"X has {values.shape[1]} features, but FenchelDensity is expecting {len(self.names)} "
                    "features as input."
                )
            elif wanted != list(range(len(self.names))):
                values = values[:, wanted]
        values = np.asarray(values, dtype=np.float64)
        require_finite(values, names, table.index if isinstance(table, pd.DataFrame) else None)
        return values

    def restore(self, rows: Floats) -> Any:
        """The model's rows in the shape of the fitted table, constant columns included."""
        table = np.empty((len(rows), len(self.names)))
        table[:, self.modelled] = rows
        for j, value in self.constants:
            table[:, j] = value
        if not self.named:
            return table
        whole = (table == table.round()).all(0) & (np.abs(table).max(0) < 2**63)
        integers = {name: "int64" for j, name in enumerate(self.names) if self.integer[j] and whole[j]}
        return pd.DataFrame(table, columns=self.names).astype(integers)

    def _position(self, name: Name) -> int:
        if name in self.names:
            return self.names.index(name)
        if isinstance(name, Integral) and 0 <= name < len(self.names):
            return int(name)
        raise ValueError(f"The given column {name!r} is not in the table, which has {listed(self.names)}.")


def _labels(table: pd.DataFrame) -> list[Name]:
    labels: list[Name] = [int(name) if isinstance(name, Integral) else str(name) for name in table.columns]
    if repeated := [name for name in dict.fromkeys(labels) if labels.count(name) > 1]:
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename them.")
    return labels


def _numbers(table: Any) -> Floats:
    if isinstance(table, pd.DataFrame):
        table = table.infer_objects()
        numeric = pd.api.types.is_numeric_dtype
        if len(table) and (other := [name for name, dtype in table.dtypes.items() if not numeric(dtype)]):
            raise ValueError(f"Columns {listed(other)} are not numeric. Drop them, or encode them as numbers.")
    return check_array(table, dtype=np.float64, ensure_all_finite=False, estimator="FenchelDensity")
