"""A file as a grid of cells, indexed by row number, with size limits checked first."""

import gzip
import io
import re
import sys
import zipfile
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from fml.data.tables.cells import is_number
from fml.limits import MAX_FILE_BYTES, MAX_FILE_COLUMNS, MAX_ROWS, require_within

WHITESPACE = " "
ONE_COLUMN = "\x1f"  # A separator that no file uses.
NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "none": ONE_COLUMN}
HEAD_ROWS = 200
TITLE_ALLOWANCE = 1000  # Lines that a file may spend on things other than rows.
MAX_SHEET_CELLS = 50_000_000


def read_lines(path: Path, encoding: str) -> list[str]:
    source = sys.stdin.buffer if str(path) == "-" else gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # noqa: SIM115
    try:
        with io.TextIOWrapper(source, encoding) as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except UnicodeError as error:
        raise ValueError(
            f"It is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from error
    require_within("bytes", len(text), MAX_FILE_BYTES, "Split the file.")
    if "\0" in text:
        raise ValueError("It holds NUL bytes, so it is not a text table in this encoding. Save it as UTF-8.")
    require_within("lines", text.count("\n"), MAX_ROWS + TITLE_ALLOWANCE, "Split the file.")
    return text.split("\n")


def split_lines(lines: list[str], separator: str) -> pd.DataFrame:
    """Blank lines are skipped. Short rows are padded with empty cells."""
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(" " if separator == "\t" else None)]
    if not numbers:
        raise ValueError("It is empty.")
    width = max(_count(lines[number - 1], separator) for number in numbers[:HEAD_ROWS]) + 1
    require_within("columns", width, MAX_FILE_COLUMNS, "Keep fewer.")
    options: dict[str, Any] = {
        "sep": r"\s+" if separator == WHITESPACE else separator,
        "skipinitialspace": separator != "\t",
    }
    try:
        grid = pd.read_csv(
            io.StringIO("\n".join(lines)),
            names=range(width + 1),
            dtype="str",
            na_filter=False,
            index_col=False,
            **options,
        )
    except pd.errors.ParserError as error:
        cause = str(error).removeprefix("Error tokenizing data. C error: ").strip()
        raise ValueError(f"{cause}. Check its quotation marks, and look for an unquoted separator.") from error
    return grid.set_axis(numbers if len(numbers) == len(grid) else grid.index + 1)


def find_separator(lines: list[str], decimal: str | None) -> str:
    """The one that the most lines have equally many of. Commas come last, since numbers hold them too."""
    head = [_unquoted(line[:100_000]) for line in islice(filter(str.strip, lines), HEAD_ROWS)]
    later = head[len(head) // 2 :]

    def steadiness(separator: str) -> float:
        counts = [_count(line, separator) for line in head]
        usual = Counter(reversed(counts[len(head) // 2 :])).most_common(1)[0][0] if head else 0
        return counts.count(usual) / len(counts) if usual else 0.0

    best, tokens = max("\t;|,", key=steadiness), " ".join(later).split()
    if not steadiness(best) or (best == "," and not re.search(r"(?<!\d),|,(?!\d)", " ".join(later))):
        # Any commas may be decimal marks, unless a header shows otherwise.
        named = any(
            re.search(r"[^\d\s],|,[^\d\s]", line) and _count(line, ",") == _count(head[-1], ",") for line in head
        )
        if not named and steadiness(WHITESPACE) > 0.5 and 2 * sum(map(is_number, tokens)) > len(tokens):
            return WHITESPACE
        if not named and steadiness(",") and all(is_number(line.strip()) for line in later):
            if decimal != "," and not is_number(head[0].strip()):
                raise ValueError(
                    f"A row such as {head[-1]!r} could be one number or several. Pass --separator none, "
                    "or --separator , with --skip-rows."
                )
            return ONE_COLUMN if decimal == "," else ","
    return best if steadiness(best) else ONE_COLUMN


def read_sheet(path: Path, name: str | None) -> pd.DataFrame:
    """Cells keep their types. A number that is shown with leading zeros is text."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    require_within("bytes once unpacked", unpacked, MAX_FILE_BYTES, "Save it as CSV or Parquet.")
    workbook, grids = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True), {}
    if name is not None and name not in workbook.sheetnames:
        raise ValueError(f"It has no sheet {name!r}, only {workbook.sheetnames}.")
    for sheet in [workbook[name]] if name else workbook.worksheets:
        require_within(
            "cells", (sheet.max_row or 0) * (sheet.max_column or 0), MAX_SHEET_CELLS, "Delete unused ranges."
        )
        sheet.reset_dimensions()  # Some programs record them wrongly.
        rows = [[_as_shown(cell) for cell in row] for row in sheet.iter_rows()]
        grid = pd.DataFrame(dict(enumerate(zip_longest(*rows))), dtype=object)
        if (used := grid.notna().any()).any():
            grids[sheet.title] = grid.loc[:, used.idxmax() :].set_axis(grid.index + 1)
    if len(grids) != 1:
        raise ValueError(f"It has several sheets, {list(grids)}. Choose one with --sheet." if grids else "It is empty.")
    return grids.popitem()[1]


def _as_shown(cell: Any) -> Any:
    is_padded = isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format)
    return str(cell.value).zfill(len(cell.number_format)) if is_padded else cell.value


def _unquoted(line: str) -> str:
    return re.sub(r'"([^"]*)"', lambda quoted: "0" if is_number(quoted[1]) else "x", line)


def _count(line: str, separator: str) -> int:
    return len(line.split()) - 1 if separator == WHITESPACE else line.count(separator)
