"""Writing tables in which a user's text stays text."""

import sys
from pathlib import Path
from typing import TextIO

import pandas as pd

from fml.files import atomic_path
from fml.limits import require_within

PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
FORMULA_START = r"[ \n]*[-+=@\t\r]"
SEPARATORS = {".csv": ",", ".tsv": "\t"}
ENDINGS = (*SEPARATORS, ".parquet", ".xlsx")
MAX_SHEET_ROWS = 1_048_575
MAX_SHEET_TEXT = 32_767


def require_writable(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in ENDINGS:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(ENDINGS)}.")


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    """CSV on standard output, or a file whose ending names the format."""
    if path is None:
        return _write_text(table, sys.stdout, ",")
    require_writable(path)
    with atomic_path(path) as scratch:
        if path.suffix.lower() == ".parquet":
            return _typed(table).to_parquet(scratch, index=False)
        if path.suffix.lower() == ".xlsx":
            return _write_sheet(_typed(table), scratch)
        with scratch.open("w", encoding="utf-8", newline="") as file:
            return _write_text(table, file, SEPARATORS[path.suffix.lower()])


def _write_text(table: pd.DataFrame, file: TextIO, separator: str) -> None:
    safe = table.apply(lambda cells: cells if pd.api.types.is_numeric_dtype(cells) else _inert(cells))
    safe.to_csv(file, sep=separator, index=False, header=list(_inert(pd.Series(table.columns))), lineterminator="\n")


def _inert(cells: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from reading a cell as a formula."""
    cells = cells.astype("str")
    risky = cells.str.match(FORMULA_START) & ~cells.str.fullmatch(PLAIN_NUMBER)
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """Text columns of plain numbers as numbers, unless that would cost digits, as it would for 007."""

    def typed(cells: pd.Series) -> pd.Series:
        if cells.dtype != "str":
            return cells
        filled = cells[cells != ""]
        if not filled.str.fullmatch(PLAIN_NUMBER).all() or filled.str.match(r"0[0-9]|-?[0-9]{16,}$").any():
            return cells
        whole = filled.str.fullmatch("-?[0-9]+").all()
        return cells.where(cells != "").astype("int64[pyarrow]" if whole else "float64[pyarrow]")

    return table.apply(typed)


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    require_within("rows for a sheet", len(table), MAX_SHEET_ROWS, "Write CSV or Parquet.")
    with xlsxwriter.Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        rows = table.astype(object).where(table.notna(), None).itertuples(index=False)
        for i, row in enumerate([map(str, table.columns), *rows]):
            for j, value in enumerate(row):
                if isinstance(value, int | float):
                    sheet.write(i, j, value)
                elif value is not None:
                    require_within("characters in a cell", len(str(value)), MAX_SHEET_TEXT, "Write CSV.")
                    sheet.write_string(i, j, str(value))
