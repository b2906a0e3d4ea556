"""Writing tables in which a user's text stays text."""

import datetime
import sys
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from fml.files import atomic_path
from fml.limits import require_within

HARMLESS = r"[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?|-"
FORMULA_START = r"[ \n]*[-+=@\t\r]"
SEPARATORS = {".csv": ",", ".tsv": "\t"}
ENDINGS = (*SEPARATORS, ".parquet", ".xlsx")
MAX_SHEET_ROWS = 1_048_575
MAX_SHEET_TEXT = 32_767


def require_writable(path: Path | None, rows: int = 0) -> None:
    if path is not None and path.suffix.lower() not in ENDINGS:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(ENDINGS)}.")
    if path is not None and path.suffix.lower() == ".xlsx":
        require_within("rows for a sheet", rows, MAX_SHEET_ROWS, "Write CSV or Parquet.")


def holds_text_alone(path: Path | None) -> bool:
    return path is None or path.suffix.lower() in SEPARATORS


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """UTF-8 CSV on standard output, or a file whose ending names the format."""
    if path is None:
        return _write_text(table, sys.stdout.buffer, ",")
    require_writable(path, len(table))
    with atomic_path(path) as scratch:
        if path.suffix.lower() == ".parquet":
            return table.apply(_of_one_type).to_parquet(scratch, index=False)
        if path.suffix.lower() == ".xlsx":
            return _write_sheet(table, scratch)
        return _write_text(table, scratch, SEPARATORS[path.suffix.lower()])


def _write_text(table: pd.DataFrame, file: BinaryIO | Path, separator: str) -> None:
    safe = table.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else _inert(cells))
    safe.to_csv(file, sep=separator, index=False, header=list(_inert(pd.Series(table.columns))), lineterminator="\n")


def _inert(cells: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from reading a cell as a formula."""
    cells = cells.astype("str")
    risky = cells.str.match(FORMULA_START) & ~cells.str.fullmatch(HARMLESS)
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def _of_one_type(cells: pd.Series) -> pd.Series:
    """A sheet's column may mix types, which Parquet cannot."""
    mixed = pd.api.types.infer_dtype(cells, skipna=True) in ("mixed", "mixed-integer")
    return cells.astype("str") if mixed else cells


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet()
        rows = table.astype(object).where(table.notna(), None).itertuples(index=False)
        for i, row in enumerate([map(str, table.columns), *rows]):
            for j, value in enumerate(row):
                if _fits_a_sheet(value):
                    sheet.write(i, j, value)
                elif value is not None:
                    require_within("characters in a cell", len(str(value)), MAX_SHEET_TEXT, "Write CSV.")
                    sheet.write_string(i, j, str(value))


def _fits_a_sheet(value: object) -> bool:
    """A sheet has 15 digits, no time zones and no dates before 1900."""
    if isinstance(value, datetime.date):
        return value.year >= 1900 and getattr(value, "tzinfo", None) is None
    return isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15)
