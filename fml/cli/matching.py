"""A file's columns as a saved model reads them, and the file again with the model's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fml.cli.options import say
from fml.data.tables.selection import matching_columns, summary_rows
from fml.data.tables.table import Reading, Table
from fml.data.tables.writing import holds_text_alone, write_table
from fml.dates import spelled_like
from fml.density.fitted import FittedTable
from fml.density.kinds.base import Name
from fml.wording import counted


@dataclass(frozen=True)
class Match:
    source: Table
    columns: dict[Name, str]
    """The file's name for each of the model's columns that it has."""
    reading: Reading
    rows: pd.DataFrame
    """The observations that the model can answer for, under its names."""

    @classmethod
    def of(cls, source: Table, model: FittedTable, wanted: Sequence[int] | None = None) -> "Match":
        schema = model.schema
        chosen = [schema.names[j] for j in (range(len(schema.columns)) if wanted is None else wanted)]
        for row, label in summary_rows(source).items():
            say(f"Row {row} is a {label!r} row and not an observation, so it is passed over.")
            source.is_observation[row] = False
        columns = matching_columns(source, chosen, [schema.names[j] for j in schema.unmodelled], say)
        kinds = {column.name: column.kind for column in schema.columns}
        reading = source.read({own: kinds[name] for name, own in columns.items()})
        rows = reading.values.set_axis(list(columns), axis=1)
        if schema.given and wanted is None:
            rows = rows[~model.lacks_context(schema.read(rows, by_name=True)).any(0)]
            if lacking := len(reading.values) - len(rows):
                say(f"Passed over {counted(lacking, 'row')} with an empty cell in a given column.")
        return cls(source, columns, reading, rows)

    def write(self, output: Path | None, changed: Mapping[str, pd.Series]) -> None:
        """Every row and cell as it was, but for the `changed` cells and columns. Numbers get a decimal point."""
        cells, as_text = self.source.cells.copy(), holds_text_alone(output)
        for name, spelled in self.reading.spellings.items():
            if as_text or not self.source.is_observation.all():
                cells[name] = cells[name].astype("str" if as_text else object)
                cells.loc[spelled.index, name] = spelled if as_text else self.reading.values[name][spelled.index]
            if not as_text and (cells[name][~self.source.is_observation].fillna("") == "").all():
                cells[name] = self.reading.values[name].convert_dtypes()
        for name, new in changed.items():
            if name in cells and len(new):
                is_text = isinstance(cells[name].dtype, pd.StringDtype)
                cells[name] = cells[name].astype("str" if is_text else object)
                cells.loc[new.index, name] = self._as_text(name, new) if is_text else new
                cells[name] = cells[name].infer_objects()
            elif name not in cells:
                cells[name] = new
        labels = self.source.labels if self.source.labels and self.source.labels.count("") == 1 and as_text else []
        write_table(cells.set_axis([*labels, *cells.columns[len(labels) :]], axis=1), output)

    def _as_text(self, name: str, new: pd.Series) -> pd.Series:
        if new.dtype.kind == "M":
            return spelled_like(new, self.source.cells[name], self.source.day_first)
        return new.astype("str")
