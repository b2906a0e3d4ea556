"""`read_table`: a user's file as named columns, with nothing guessed in silence."""

import gzip
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fml.data.tables import sources
from fml.data.tables.header import Row, column_names, find_header
from fml.data.tables.table import Table, as_text
from fml.limits import MAX_FILE_BYTES, MAX_FILE_COLUMNS, MAX_ROWS, require_within


@dataclass(frozen=True)
class Dialect:
    """What a user may say about a file. None leaves it to be recognised."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    day_first: bool | None = None


def read_table(path: Path, dialect: Dialect | None = None) -> Table:
    """Read Parquet, xlsx or gzip by the file's ending, "-" as standard input, and anything else as delimited text."""
    dialect, separator = dialect or Dialect(), ""
    try:
        require_within("bytes", 0 if str(path) == "-" else path.stat().st_size, MAX_FILE_BYTES, "Split the file.")
        if path.suffix.lower() in (".parquet", ".pq"):
            return _from_parquet(path, dialect)
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            grid = sources.read_sheet(path, dialect.sheet).loc[dialect.skip_rows + 1 :]
        else:
            lines = sources.read_lines(path, dialect.encoding)
            lines[: dialect.skip_rows] = [""] * min(dialect.skip_rows, len(lines))
            separator = dialect.separator or sources.find_separator(lines, dialect.decimal)
            grid = sources.split_lines(lines, separator)
        return _from_grid(grid, dialect, separator)
    except (
        ValueError,
        LookupError,
        EOFError,
        pa.ArrowException,
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
    ) as error:
        raise ValueError(f"{path}: {error}") from error


def _from_parquet(path: Path, dialect: Dialect) -> Table:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    require_within("rows", metadata.num_rows, MAX_ROWS, "Split the file.")
    require_within("columns", metadata.num_columns, MAX_FILE_COLUMNS, "Keep fewer.")
    if metadata.num_rows == 0:
        raise ValueError("It has no rows.")
    cells = pd.read_parquet(path, dtype_backend="numpy_nullable")
    cells = cells.reset_index(drop=cells.index.names == [None])
    names = column_names((0, [str(name) for name in cells.columns]), cells.shape[1])
    cells = cells.set_axis(names, axis=1).set_axis(cells.index + 1)
    return Table(cells, names, pd.Series(True, cells.index), "", dialect.decimal, dialect.day_first)


def _from_grid(grid: pd.DataFrame, dialect: Dialect, separator: str) -> Table:
    filled = grid.apply(lambda cells: as_text(cells).str.strip() != "").set_axis(range(grid.shape[1]), axis=1)
    lengths = (filled * (filled.columns + 1)).max(axis=1)
    if not lengths.any():
        raise ValueError("It is empty.")
    top = grid.loc[lengths.index[lengths > 0][: sources.HEAD_ROWS]].apply(lambda cells: as_text(cells).str.strip())
    head: list[Row] = [(number, list(cells[: lengths[number]])) for number, *cells in top.itertuples()]
    header, start = find_header(head, dialect.header)
    if start == len(head):
        raise ValueError("It has no rows.")
    if header is not None and separator == sources.WHITESPACE and header[1][0] == "#":
        header = (header[0], header[1][1:])
    body = slice(head[start][0], lengths.index[lengths > 0][-1])
    lengths, filled = lengths.loc[body], filled.loc[body]
    require_within("rows", len(lengths), MAX_ROWS, "Split the file.")
    # A column with no name is a mistake, unless it is filled as often as a real one.
    width = max(len(header[1]) if header else 0, int(lengths.quantile(0.5 if header else 0.9, "lower")))
    is_row = (lengths > 0) | (width == 1)
    is_row &= ~_are_notes(as_text(grid.iloc[:, 0]).loc[body], lengths, width)
    _require_even(lengths[is_row], width, header, separator)
    names, labels = column_names(header, width), header and [*header[1], *[""] * width][:width]
    kept = [j for j in range(width) if (labels and labels[j]) or filled[j].any()]
    cells = grid.loc[body].iloc[:, kept].set_axis([names[j] for j in kept], axis=1)
    labels = labels and [labels[j] and names[j] for j in kept]
    return Table(cells, labels, is_row, separator, dialect.decimal, dialect.day_first, start - (header is not None))


def _are_notes(first_cells: pd.Series, lengths: pd.Series, width: int) -> pd.Series:
    """Last rows with nothing but a sentence in their first cell, such as the table's source."""
    is_prose = first_cells.str.contains(r"^\s*[#*`]|[^\W\d]{2}(?::| \S+ )") if width > 1 else lengths < 0
    return ((lengths == 0) | ((lengths == 1) & is_prose))[::-1].cummin()[::-1]


def _require_even(lengths: pd.Series, width: int, header: Row | None, separator: str) -> None:
    """Delimited rows may omit empty cells at their end. Between spaces, a gap could be anywhere."""
    if (
        header is not None
        and len(header[1]) != lengths.median()
        and (separator == sources.WHITESPACE or (separator and len(header[1]) < width))
    ):
        raise ValueError(
            f"Row {header[0]} has {len(header[1])} names, but the rows below it have {lengths.median():.0f} cells. "
            "Give each column one name, in quotes if it holds the separator, or pass --skip-rows."
        )
    if len(odd := lengths[(lengths > width) | ((lengths < width) & (separator == sources.WHITESPACE))]):
        raise ValueError(
            f"Row {odd.index[0]} has {odd.iloc[0]} cells, but the table has {width} columns. Look for a missing name "
            "or cell, or an unquoted separator such as a decimal comma."
        )
