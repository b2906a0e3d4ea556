"""Which columns and rows of a table enter a model, with an account of the rest."""

from collections.abc import Callable, Sequence

import pandas as pd

from fml.data.tables.reading import Table, complete_rows
from fml.limits import MAX_COLUMNS, MIN_ROWS, require_within

Report = Callable[[str], None]


def rows_to_fit(
    table: Table,
    report: Report,
    columns: Sequence[str | int] = (),
    exclude: Sequence[str | int] = (),
    given: Sequence[str] = (),
) -> pd.DataFrame:
    """Complete rows of the chosen columns; by default, of every numeric column but a row index."""
    excluded = table.resolve(exclude)
    if clash := [name for name in given if name in excluded]:
        raise ValueError(f"Column {clash[0]!r} is both given and excluded.")
    if table.title_rows:
        report(f"Skipped {counted(table.title_rows, 'title row')} above the table.")
    wanted = table.resolve(columns) or [name for name in table.numeric if name != table.row_index]
    names = [name for name in table.cells.columns if name in (*wanted, *given) and name not in excluded]
    unasked = [] if columns else [name for name in table.cells.columns if name not in (*names, *excluded)]
    if table.row_index in unasked:
        unasked.remove(table.row_index)
        report("Left out the first column, which has no name and is taken for a row index.")
    if unasked:
        report(f"Left out {counted(len(unasked), 'text column')}: {', '.join(map(repr, unasked))}.")
    if not names:
        raise ValueError("No numeric column is left to fit. Check the separator and the columns chosen.")
    require_within("columns", len(names), MAX_COLUMNS, "Choose fewer with --columns.")
    rows = complete_rows(table, names)
    if dropped := len(table.cells) - len(rows):
        gaps = table.numbers(names).isna().sum()
        worst = f"{gaps.idxmax()!r} lacks {gaps.max():,}"
        if len(rows) < MIN_ROWS:
            raise ValueError(f"Too few rows are complete: {len(rows)} of {len(table.cells):,}; {worst}. Exclude it.")
        report(f"Left out {counted(dropped, 'incomplete row')} of {len(table.cells):,} ({worst}).")
    return rows


def matching_numbers(table: Table, names: Sequence[str | int], report: Report) -> pd.DataFrame:
    """A model's columns from another table. They go by position only if one side has no names to go by."""
    if all(str(name) in table.cells for name in names):
        found = [str(name) for name in names]
    else:
        found = [name for name in table.numeric if name != table.row_index]
        named = not all(isinstance(name, int) or name.startswith("column_") for name in names)
        if (named and table.has_header) or len(found) != len(names):
            missing = [name for name in names if str(name) not in table.cells]
            raise ValueError(
                f"The table lacks the model's columns {missing[:12]}. It has {list(table.cells.columns)[:30]}."
            )
        report(f"Matched the model's {counted(len(names), 'column')} to the table's numeric ones by position.")
    return table.numbers(found).set_axis(list(names), axis=1)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
