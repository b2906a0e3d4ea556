"""Finding where a table starts: any title rows, the header if there is one, and then the data."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from fml.data.tables.cells import is_number, is_word

Row = tuple[int, list[str]]
"""A row's number in its file, counted from 1, and its stripped cells up to the last that is not empty."""


def find_header(rows: Sequence[Row], header: bool | None) -> tuple[Row | None, int]:
    """The header among the first non-empty `rows`, and the index of the first row of data."""
    if header is not None:
        return (rows[0], 1) if header else (None, 0)
    later = [cells for _, cells in rows[len(rows) // 2 :]]
    width = max(map(len, later))
    numeric = [j for j in range(width) if _is_numeric([cells[j] for cells in later if j < len(cells)])]
    if not numeric:
        return rows[0], 1

    def share(cells: list[str], test: Callable[[str], bool]) -> float:
        return sum(j < len(cells) and test(cells[j]) for j in numeric) / len(numeric)

    first = next((i for i, (_, cells) in enumerate(rows) if share(cells, is_number) > 0.5), len(rows))
    named = [i for i in range(first) if _names_columns(rows[i][1], numeric)]
    if named:
        last = named[-1]
        if last - 1 in named and rows[last - 1][0] == rows[last][0] - 1 and _same_shape(rows[last - 1], rows[last]):
            raise ValueError(
                f"Rows {rows[last - 1][0]} and {rows[last][0]} ({rows[last][1][numeric[0]]!r}, ...) both look "
                "like a header. Delete one, or pass --skip-rows."
            )
        return rows[last], last + 1
    start = next((i for i, (_, cells) in enumerate(rows[:first]) if not _is_title(cells, width)), first)
    if start < len(rows) and _numbers_as_names(rows[start], [cells for _, cells in rows[start + 1 :]], numeric):
        return rows[start], start + 1
    return None, start


def column_names(header: Row | None, width: int) -> list[str]:
    """`column_N`, counted from 1, stands in for a name that is absent."""
    cells = [] if header is None else header[1]
    # Undo the apostrophe that keeps a name from becoming a formula, and NumPy's comment mark.
    cells = [re.sub(r"^'(?=[-+=@])" + ("|^# " if j == 0 else ""), "", cell) for j, cell in enumerate(cells)]
    names = [cells[j] if j < len(cells) and cells[j] else f"column_{j + 1}" for j in range(width)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"More than one column is named {repeated[0]!r}. Rename them.")
    return names


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_numeric(cells: list[str]) -> bool:
    numbers = sum(map(is_number, cells))
    return numbers > 0 and numbers >= sum(map(is_word, cells))


def _names_columns(cells: list[str], numeric: list[int]) -> bool:
    """Words stand over most numeric columns, not counting a row index with no name."""
    over = [cells[j] if j < len(cells) else "" for j in numeric if j > 0 or cells[0]]
    return 2 * sum(map(is_word, over)) > len(over)


def _same_shape(upper: Row, lower: Row) -> bool:
    return _filled(upper[1]) >= _filled(lower[1]) and not upper[1][0].startswith("#")


def _is_title(cells: list[str], width: int) -> bool:
    return any(map(is_word, cells)) and _filled(cells) == 1 < width


def _numbers_as_names(row: Row, below: list[list[str]], numeric: list[int]) -> bool:
    """True of pandas' 0, 1, 2, ...; a row such as 2019, 2020, 2021 could be either, and is an error."""

    def counts_up(cells: list[str]) -> bool:
        chosen = [cells[j] for j in numeric if j < len(cells) and cells[j]]
        if len(chosen) < 2 or not all(cell.isdecimal() for cell in chosen):
            return False
        values = [int(cell) for cell in chosen]
        years = values == sorted(set(values)) and values[0] >= 1800 and values[-1] <= 2200
        return years or (values[0] <= 1 and values == list(range(values[0], values[0] + len(values))))

    number, cells = row
    if not counts_up(cells) or any(map(counts_up, below)):
        return False
    fractions = any(not other[j].lstrip("-").isdecimal() for other in below for j in numeric[1:] if other[j:])
    if "0" in cells[:2] and fractions:
        return True
    raise ValueError(f"Row {number} ({', '.join(cells[:4])}) could be a header or data. Pass --header or --no-header.")
