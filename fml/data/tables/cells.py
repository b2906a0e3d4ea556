"""What the text of a cell means: a number, a missing value or a word."""

import re

import pandas as pd

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan", "<na>", "null", "none", "?", "\\n"})
_SPACES = " '\u00a0\u202f\u2009\u2019"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
"""By decimal mark."""
NUMBER_LIKE = rf"\(?[-+−]?[$€£¥]?[ \u00a0]?(?:{NUMBER['.']}|{NUMBER[',']})[ \u00a0]?[-%$€£¥]?\)?".replace(
    r"\u00a0", "\u00a0"
)
"""Wider than what is read, so that a column of prices or percentages is reported and not taken for text."""
_NUMBER_LIKE = re.compile(NUMBER_LIKE)


def is_number(cell: str) -> bool:
    return _NUMBER_LIKE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def plain(numbers: pd.Series, decimal: str) -> pd.Series:
    """Cells that match NUMBER[decimal], respelled as Python writes numbers."""
    if not numbers.str.contains(f"[,−{_SPACES}]" if decimal == "." else f"[,.−{_SPACES}]").any():
        return numbers
    ungrouped = numbers.str.replace(f"[{',' if decimal == '.' else '.'}{_SPACES}]", "", regex=True)
    return ungrouped.str.replace(",", ".").str.replace("−", "-")


def decimal_mark(columns: pd.DataFrame, separator: str) -> str:
    """The mark that the cells prove. A cell such as 1,234 proves neither, and alone it is an error."""
    if separator != ";" and not any(cells.str.contains(",", regex=False).any() for _, cells in columns.items()):
        return "."
    dots, commas, doubt = 0, 0, None
    for name, cells in columns.items():
        marked = cells[cells.str.contains("[.,]")]
        as_dot, as_comma = marked.str.fullmatch(NUMBER["."]), marked.str.fullmatch(NUMBER[","])
        dots, commas = dots + (as_dot & ~as_comma).sum(), commas + (as_comma & ~as_dot).sum()
        if doubt is None and len(either := marked[as_dot & as_comma]):
            doubt = f"Row {either.index[0]}, column {name!r}: {either.iloc[0]!r}"
    if doubt and dots == commas:
        raise ValueError(f"{doubt} could be a decimal or thousands. Say which with --decimal . or --decimal ,")
    return "," if commas > dots else "."
