"""Dates and times in text, in the usual spellings. Day and month are never guessed."""

from typing import NamedTuple

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|(?:19|20)\d\d-[01]\d|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?\d\d(?:\d\d)?"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_ZONE = r"z|utc|[-+]\d\d(?::?\d\d)?"
MOMENT = rf"(?i)^(?P<day>{_DAY})?(?P<join>[ t]|, )?(?P<clock>{_CLOCK})?(?P<zone> ?(?:{_ZONE}))?$"
LOOKS_LIKE = rf"(?i)(?:{_DAY})(?:(?:[ t]|, ){_CLOCK}(?: ?(?:{_ZONE}))?)?|{_CLOCK}"

_NAMED = ["%d {} %Y", "%d-{}-%Y", "%d-{}-%y", "%d {} %y", "{} %d, %Y", "{} %d %Y", "{} %Y", "{}-%Y"]
DAY_FORMATS = [
    *(mark.join(["%Y", "%m", "%d"]) for mark in "-/."),
    *(mark.join([*order, year]) for mark in "/-." for year in ("%Y", "%y") for order in (("%d", "%m"), ("%m", "%d"))),
    *(shape.format(month) for shape in _NAMED for month in ("%b", "%B")),
    "%Y-%m",
]
CLOCK_FORMATS = ["%H:%M:%S.%f", "%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S%p", "%I:%M%p"]
NO_DAY = pd.Timestamp("1970-01-01")


class AmbiguousDatesError(ValueError):
    """The cells read as well with the day first as with the month first."""


class Dates(NamedTuple):
    moments: pd.Series
    spelling: str
    """A format for `strftime` that writes such cells."""


def look_like_dates(text: pd.Series) -> bool:
    """Whether most of the cells do, judging by a few. None of them may be missing."""
    return len(text) > 0 and text.iloc[:: 1 + len(text) // 200].str.strip().str.fullmatch(LOOKS_LIKE).mean() > 0.8


def read_dates(text: pd.Series, day_first: bool | None) -> Dates:
    """Missing cells stay missing, and an error names any other that is no date. A time alone falls on 1970-01-01."""
    codes, distinct = pd.factorize(text)
    parts = pd.Series(distinct, dtype="str").str.strip().str.extract(MOMENT).replace("", None)
    days, day_format = _read_days(parts["day"], day_first, text.name)
    clocks, clock_format = _read_clocks(parts["clock"])
    moments = days + clocks.where(parts["clock"].notna(), pd.Timedelta(0))
    if (unread := moments.isna() | parts[["day", "clock"]].isna().all(axis=1)).any():
        row = text.index[(codes == unread.argmax()).argmax()]
        raise ValueError(
            f"Row {row}, column {text.name!r}: {distinct[unread.argmax()][:60]!r} is not a date spelled as the others "
            "are. Correct or empty the cell, or give the column another kind."
        )
    join = parts["join"].dropna().iloc[0] if day_format and clock_format else ""
    spelling = day_format + join + clock_format
    if parts["zone"].notna().any():
        offsets = parts["zone"].fillna("").str.extract(r"([-+])(\d\d):?(\d\d)?")
        minutes = (60 * offsets[1].astype(float) + offsets[2].astype(float).fillna(0)).fillna(0)
        moments -= pd.to_timedelta(minutes.where(offsets[0] != "-", -minutes), unit="min")
        moments, spelling = moments.dt.tz_localize("UTC"), spelling + "Z"
    return Dates(pd.Series(moments.array.take(codes, allow_fill=True), text.index, name=text.name), spelling)


def spelled_like(moments: pd.Series, others: pd.Series, day_first: bool | None) -> pd.Series:
    """As text, in the spelling of the dates among the other cells of their column."""
    others = others[others.str.contains(r"\d", na=False)]
    return moments.dt.strftime(read_dates(others, day_first).spelling) if len(others) else moments.astype("str")


def _read_days(cells: pd.Series, day_first: bool | None, name: object) -> tuple[pd.Series, str]:
    if cells.isna().all():
        return pd.Series(NO_DAY, cells.index), ""
    distinct = pd.Series(cells.dropna().unique())
    few = distinct.iloc[:: 1 + len(distinct) // 20]
    formats = [each for each in DAY_FORMATS if pd.to_datetime(few, format=each, errors="coerce").notna().any()]
    if day_first is not None:
        # Stable, so the order that was asked for wins a tie.
        formats.sort(key=lambda each: each.startswith("%m" if day_first else "%d"))
    readings = {each: pd.to_datetime(distinct, format=each, errors="coerce") for each in formats or DAY_FORMATS[:1]}
    best, *others = sorted(readings, key=lambda each: readings[each].isna().sum())
    for other in others if day_first is None else []:
        if readings[other].notna().all() and (differ := readings[other] != readings[best]).any():
            raise AmbiguousDatesError(
                f"Column {name!r}: {distinct[differ].iloc[0]!r} could have the day or the month first. Pass "
                "--day-first or --month-first to the command, or day_first= to FenchelDensity."
            )
    return pd.to_datetime(cells, format=best, errors="coerce"), best


def _read_clocks(cells: pd.Series) -> tuple[pd.Series, str]:
    """A column may drop its seconds, or their fraction, where they are zero."""
    times, used = pd.Series(pd.NaT, cells.index, dtype="timedelta64[ns]"), []
    for each in CLOCK_FORMATS:
        if (pending := times.isna() & cells.notna()).any():
            found = pd.to_datetime(cells[pending], format=each, errors="coerce").dropna()
            times[found.index] = found - found.dt.normalize()
            used += [each] * (len(found) > 0)
    return times.dt.as_unit("us"), used[0] if used else ""
