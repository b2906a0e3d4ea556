"""Which columns and rows of a table enter a model, with an account of the rest."""

import re
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from fml.data.tables.table import Table
from fml.limits import MAX_COLUMNS, require_within
from fml.wording import counted, listed

Report = Callable[[str], None]
SUMMARY_LABEL = r"(?i)(?:grand |sub)?(?:totals?|sum|mean|average):?"
LAST_ROWS = 4


def rows_to_fit(
    table: Table,
    report: Report,
    columns: Sequence[str | int] = (),
    exclude: Sequence[str | int] = (),
    given: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The observations' values in the chosen columns; by default, in every column but a row index."""
    excluded = table.resolve(exclude)
    if clash := [name for name in (*given, *(kinds or {})) if name in excluded]:
        raise ValueError(f"Column {clash[0]!r} is excluded, so it cannot be given or have a kind.")
    wanted = table.resolve(columns) or table.data_columns
    names = [name for name in table.cells.columns if name in (*wanted, *given) and name not in excluded]
    if not names:
        raise ValueError("No column is left to fit.")
    require_within("columns", len(names), MAX_COLUMNS, "Choose fewer with --columns.")
    for row, label in summary_rows(table).items():
        raise ValueError(f"Row {row} is a {label!r} row and not an observation. Delete it.")
    if table.title_rows:
        report(f"Skipped {counted(table.title_rows, 'title row')} above the table.")
    if skipped := int((~table.is_observation).sum()):
        report(f"Skipped {counted(skipped, 'row')} that held nothing, or only a note.")
    if not columns and table.cells.columns[0] not in (*table.data_columns, *names):
        report("Left out the first column, which has no name and is taken for a row index.")
    return table.read({name: (kinds or {}).get(name) for name in names}).values


def complete_numbers(
    table: Table, report: Report, columns: Sequence[str | int], exclude: Sequence[str | int]
) -> pd.DataFrame:
    """For a comparison with methods that take nothing else."""
    names = table.resolve(columns) or [name for name in table.data_columns if table.is_numeric(name)]
    if not (names := [name for name in names if name not in table.resolve(exclude)]):
        raise ValueError("No numeric column is left to fit. Check the separator and the columns chosen.")
    rows = rows_to_fit(table, report, names, kinds=dict.fromkeys(names, "number"))
    report(f"Kept {listed(names, 30)}, in {counted(len(rows.dropna()), 'complete row')} of {len(rows):,}.")
    return rows.dropna()


def matching_columns(
    table: Table, names: Sequence[str | int], optional: Sequence[str | int], report: Report
) -> dict[str | int, str]:
    """The table's column for each of a model's. They go by position only if one side has no names to go by."""
    needed = [name for name in names if name not in optional]
    # The exact name comes last, so that it wins over one in another letter case.
    known = {fold(own): own for fold in (str.casefold, str) for own in table.data_columns}
    found = {name: own for name in names if (own := known.get(str(name), known.get(str(name).casefold())))}
    if all(name in found for name in needed) and len({*found.values()}) == len(found):
        return found
    if table.labels is None or all(isinstance(name, int) or re.fullmatch(r"column_\d+", name) for name in names):
        for columns in (table.data_columns, [name for name in table.data_columns if table.is_numeric(name)]):
            for wanted in (names, needed):
                if len(columns) == len(wanted):
                    report(f"Matched the model's {counted(len(columns), 'column')} to the table's by position.")
                    return dict(zip(wanted, columns, strict=True))
    lacking = [name for name in needed if name not in found]
    raise ValueError(f"The table lacks the model's columns {lacking[:12]}. It has {list(table.cells.columns)[:30]}.")


def summary_rows(table: Table) -> dict[int, str]:
    """The labels, such as "Total", of those of the last rows that sum up the others."""
    return {
        row: cell
        for name, cells in table.cells[table.is_observation].tail(LAST_ROWS).items()
        for row, cell in cells.items()
        if isinstance(cell, str)
        and re.fullmatch(SUMMARY_LABEL, cell.strip())
        and (table.cells[name] == cell).sum() == 1
    }
