"""`read_table`: a user's file as named columns, with numbers recognised and nothing guessed in silence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fml.data.tables import sources
from fml.data.tables.cells import MISSING, NUMBER, NUMBER_LIKE, decimal_mark, plain
from fml.data.tables.header import Row, column_names, find_header, usual_width
from fml.limits import MAX_FILE_BYTES, MAX_FILE_COLUMNS, MAX_ROWS, require_within

SUMMARY_LABEL = r"(?i)(?:grand |sub)?(?:totals?|sum|mean|average):?"


@dataclass(frozen=True)
class Dialect:
    """What a user may say about a file. None leaves it to be recognised."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    encoding: str = "utf-8-sig"


@dataclass
class Table:
    """Cells as the file has them, indexed by row number, except that numbers are spelled plainly."""

    cells: pd.DataFrame
    has_header: bool
    numeric: list[str] = field(default_factory=list)
    """Columns that hold more numbers than words."""
    row_index: str | None = None
    """A first column with no name, as pandas and R write."""
    title_rows: int = 0

    def resolve(self, references: Sequence[str | int]) -> list[str]:
        """Column names from names, from positions counted from 1, or from comma-separated lists of them."""
        names, known = [], list(self.cells.columns)
        for reference in map(str, references):
            for item in [reference] if reference in known else map(str.strip, reference.split(",")):
                if item not in known and not (item.isdecimal() and 1 <= int(item) <= len(known)):
                    raise ValueError(f"There is no column {item!r}. The columns are {known[:30]}.")
                names.append(item if item in known else known[int(item) - 1])
        return list(dict.fromkeys(names))

    def numbers(self, names: Sequence[str]) -> pd.DataFrame:
        """Those columns as floats, with NaN for a missing cell. Any other cell is an error that names it."""
        return pd.DataFrame({name: self._numbers(name) for name in names}, index=self.cells.index)

    def _numbers(self, name: str) -> pd.Series:
        cells = self.cells[name]
        if not _is_number_dtype(cells):
            cells = cells.astype("str").fillna("").str.strip()
            readable = cells.str.fullmatch(NUMBER["."]) & ~cells.str.contains("[^-+.0-9eE]")
            others = cells[~readable]
            _refuse(name, others[~others.str.lower().isin(MISSING)], "is not a plain number")
            cells = cells.where(readable).astype("float64[pyarrow]")
        values = pd.Series(cells.to_numpy(np.float64, na_value=np.nan), cells.index)
        _refuse(name, self.cells[name][np.isinf(values)], "is infinite")
        return values


def read_table(path: Path, dialect: Dialect | None = None) -> Table:
    """Read Parquet or xlsx by the file's ending, and anything else as delimited text."""
    dialect = dialect or Dialect()
    try:
        require_within("bytes", path.stat().st_size, MAX_FILE_BYTES, "Split the file.")
        if path.suffix.lower() in (".parquet", ".pq"):
            table, separator = _from_parquet(path), ""
        elif path.suffix.lower() in (".xlsx", ".xlsm"):
            table, separator = _from_rows(sources.read_sheet(path, dialect.sheet), dialect, ""), ""
        else:
            lines = sources.read_lines(path, dialect.encoding)
            lines[: dialect.skip_rows] = [""] * min(dialect.skip_rows, len(lines))
            separator = dialect.separator or sources.find_separator(lines, dialect.decimal)
            table = _from_rows(sources.split_lines(lines, separator), dialect, separator)
        _recognise_numbers(table, dialect.decimal, separator)
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from error
    return table


def complete_rows(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """The rows to fit: those with every named column, with whole-number columns as integers."""
    for name, cell in table.cells.iloc[-1].items():
        labelled = isinstance(cell, str) and re.fullmatch(SUMMARY_LABEL, cell.strip())
        if labelled and (table.cells[name] == cell).sum() == 1:
            raise ValueError(f"Row {table.cells.index[-1]} is a {cell!r} row and not an observation. Delete it.")
    rows = table.numbers(names).dropna()
    whole = ((rows % 1 == 0) & (rows.abs() < 2**63)).all()
    return rows.astype(dict.fromkeys(whole.index[whole], "int64"))


def _from_parquet(path: Path) -> Table:
    metadata = pq.read_metadata(path)
    require_within("rows", metadata.num_rows, MAX_ROWS, "Split the file.")
    require_within("columns", metadata.num_columns, MAX_FILE_COLUMNS, "Keep fewer.")
    if metadata.num_rows == 0:
        raise ValueError("It has no rows.")
    cells = pd.read_parquet(path, dtype_backend="pyarrow")
    cells = cells.reset_index(drop=cells.index.names == [None])
    cells.columns = pd.Index(column_names((0, [str(name) for name in cells.columns]), cells.shape[1]))
    cells.index += 1
    text = [name for name, column in cells.items() if pd.api.types.is_string_dtype(column)]
    return Table(cells.astype(dict.fromkeys(text, "str")), has_header=True)


def _from_rows(rows: Iterator[Row], dialect: Dialect, separator: str) -> Table:
    rows = (row for row in rows if row[0] > dialect.skip_rows)
    first_rows = list(islice(rows, sources.HEAD_ROWS))
    if not (head := sources.stripped(first_rows)):
        raise ValueError("It is empty.")
    require_within("columns", max(len(cells) for _, cells in head), MAX_FILE_COLUMNS, "Keep fewer.")
    header, start = find_header(head, dialect.header)
    if start == len(head):
        raise ValueError("It has no rows of numbers.")
    width = usual_width(head[start:])
    if header is not None:
        header = (header[0], _aligned(header, width, separator))
        width = len(header[1])
    body, blocks = chain(first_rows[start:], rows), []
    while block := list(islice(body, 20_000)):
        columns = zip(*(_fitted(row, width, separator) for row in block), strict=True)
        arrays = {j: pd.array(pa.array(column, pa.large_string()), "str") for j, column in enumerate(columns)}
        blocks.append(pd.DataFrame(arrays, index=[number for number, _ in block]))
    cells = pd.concat(blocks)
    require_within("rows", len(cells), MAX_ROWS, "Split the file.")
    cells.columns = pd.Index(column_names(header, width))
    unnamed = [name for j, name in enumerate(cells.columns) if header is None or not header[1][j]]
    cells = cells.drop(columns=[name for name in unnamed if (cells[name].str.strip() == "").all()])
    row_index = "column_1" if header is not None and "column_1" in unnamed else None
    return Table(cells, header is not None, row_index=row_index, title_rows=start - (header is not None))


def _aligned(header: Row, width: int, separator: str) -> list[str]:
    number, names = header
    if separator == sources.WHITESPACE and names[0] == "#":
        names = names[1:]
    if separator == sources.WHITESPACE and len(names) != width:
        raise ValueError(
            f"Row {number} has {len(names)} names, but the rows below it have {width} cells. Give each column "
            "one name, in quotes if it has spaces, or pass --skip-rows."
        )
    return names


def _fitted(row: Row, width: int, separator: str) -> list[str]:
    """Delimited rows may omit empty cells at their end. Between spaces, a gap could be anywhere."""
    number, cells = row
    if len(cells) == width:
        return cells
    if "".join(cells[width:]).strip() or separator == sources.WHITESPACE:
        raise ValueError(
            f"Row {number} has {len(cells)} cells, but the table has {width} columns. Look for a missing name "
            "or cell, or an unquoted separator such as a decimal comma."
        )
    return [*cells, *[""] * width][:width]


def _recognise_numbers(table: Table, decimal: str | None, separator: str) -> None:
    textual = {}
    for name, cells in table.cells.items():
        if _is_number_dtype(cells):
            table.numeric += [str(name)] * bool(cells.notna().any())
        elif cells.dtype == "str":
            cells = cells.fillna("").str.strip()
            others = cells[~cells.str.fullmatch(NUMBER_LIKE)]
            if len(cells) - len(others) >= max(1, (~others.str.lower().isin(MISSING)).sum()):
                table.numeric.append(str(name))
                textual[name] = cells
    decimal = decimal or decimal_mark(pd.DataFrame(textual), separator)
    for name, cells in textual.items():
        readable = cells.str.fullmatch(NUMBER[decimal])
        if decimal == "," and (strays := ~readable & cells.str.fullmatch(NUMBER["."])).any():
            _refuse(str(name), cells[strays], "has a decimal point, but the file has decimal commas")
        table.cells[name] = plain(cells, decimal).where(readable, cells)


def _is_number_dtype(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)


def _refuse(name: str, cells: pd.Series, problem: str) -> None:
    if len(cells):
        others = f" ({len(cells) - 1:,} more cells are like it)" if len(cells) > 1 else ""
        raise ValueError(
            f"Row {cells.index[0]}, column {name!r}: {str(cells.iloc[0])[:60]!r} {problem}{others}. "
            "Correct or empty the cell, or leave the column out."
        )
