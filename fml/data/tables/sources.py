"""Rows of text cells from delimited files and spreadsheets, with size limits checked first."""

import csv
import datetime
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from fml.data.tables.cells import is_number, is_word
from fml.data.tables.header import Row, usual_width
from fml.limits import MAX_FILE_BYTES, MAX_FILE_COLUMNS, MAX_ROWS, require_within

WHITESPACE = " "
ONE_COLUMN = "\x1f"  # A separator that no file uses.
SEPARATORS = ("\t", ";", ",", "|", WHITESPACE, ONE_COLUMN)
NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "none": ONE_COLUMN}
HEAD_ROWS = 200
TITLE_ALLOWANCE = 1000  # Lines that a file may spend on things other than rows.
MAX_SHEET_CELLS = 50_000_000


def read_lines(path: Path, encoding: str) -> list[str]:
    try:
        text = path.read_text(encoding)
    except UnicodeError as error:
        raise ValueError(
            f"It is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise ValueError(f"Unknown encoding {encoding!r}.") from error
    if "\0" in text:
        raise ValueError("It holds NUL bytes, so it is not a text table in this encoding. Save it as UTF-8.")
    require_within("lines", text.count("\n"), MAX_ROWS + TITLE_ALLOWANCE, "Split the file.")
    return text.split("\n")


def split_lines(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[Row]:
    """Non-empty rows, numbered by the line on which each starts."""
    if separator == WHITESPACE:
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"Row {number} cannot be read ({error}). Check its quotation marks.") from error


def stripped(rows: Iterable[Row]) -> list[Row]:
    return [(number, [cell.strip() for cell in cells]) for number, cells in rows]


def find_separator(lines: list[str], decimal: str | None) -> str:
    """The separator that leaves the least text outside of numbers, in rows of a steady width."""
    head = [line[:100_000] for line in islice(filter(str.strip, lines), HEAD_ROWS)]
    if head and min(max(map(line.count, ",;|\t")) for line in head) >= MAX_FILE_COLUMNS:
        raise ValueError(f"Too many columns: the limit is {MAX_FILE_COLUMNS:,}. Keep fewer.")
    splits = {separator: stripped(split_lines(head, separator, strict=False)) for separator in SEPARATORS}
    splits = {s: rows for s, rows in splits.items() if rows and (s == ONE_COLUMN or usual_width(rows) > 1)}

    def unexplained(separator: str) -> int:
        rows = splits[separator]
        width = usual_width(rows)
        return sum(
            len("".join(cell.split()))
            for _, cells in rows[len(rows) // 2 :]
            for cell in cells
            if len(cells) != width or not is_number(cell)
        )

    if any(_fences_numbers(rows) for separator, rows in splits.items() if separator not in (WHITESPACE, ONE_COLUMN)):
        splits.pop(WHITESPACE, None)  # The spaces are then inside text, such as "sample 12".
    best = min(splits, key=unexplained, default=ONE_COLUMN)
    if best in (",", WHITESPACE) and unexplained(ONE_COLUMN) == 0:
        # Every line is also one number, such as 1,5. A header of two or more names settles it.
        words = [cells for _, cells in splits[best] if any(map(is_word, cells))]
        if decimal == "," and best == ",":
            return ONE_COLUMN
        if words and len(words[-1]) == 1:
            raise ValueError(
                f"A row such as {head[-1]!r} could be one number or several. Pass --separator none, "
                f"or --separator '{best}' with --skip-rows."
            )
    return best


def _fences_numbers(rows: list[Row]) -> bool:
    """Some cells are numbers, and none is a run of numbers with spaces between them."""
    cells = [cell for _, row in rows[len(rows) // 2 :] for cell in row if cell]
    others = [cell for cell in cells if not is_number(cell)]
    return len(others) < len(cells) and not any(all(map(is_number, cell.split())) for cell in others)


def read_sheet(path: Path, sheet: str | None) -> Iterator[Row]:
    try:
        _require_small_workbook(path)
        workbook = CalamineWorkbook.from_path(path)
        if sheet is not None and sheet not in workbook.sheet_names:
            raise ValueError(f"It has no sheet {sheet!r}, only {workbook.sheet_names}.")
        names = [sheet] if sheet else workbook.sheet_names
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"It is damaged, or is not an xlsx workbook ({error}).") from error
    filled = [candidate for candidate in sheets if candidate.height > 0]
    if len(filled) > 1:
        raise ValueError(f"It has several sheets, {[one.name for one in filled]}. Choose one with --sheet.")
    for number, values in enumerate(filled[0].to_python(skip_empty_area=False) if filled else [], 1):
        cells = [_as_text(value) for value in values[filled[0].start[1] :]]  # type: ignore[index]
        if "".join(cells).strip():
            yield number, cells


def _require_small_workbook(path: Path) -> None:
    """A small archive can unpack to a vast one, and one stray cell can make a sheet's rectangle vast."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        require_within("bytes once unpacked", unpacked, MAX_FILE_BYTES, "Save it as CSV or Parquet.")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
                require_within("cells", columns * int(corner[2]), MAX_SHEET_CELLS, "Delete unused ranges.")


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
