"""The sizes of table that the library and the command accept."""

MIN_ROWS = 8
MAX_ROWS = 5_000_000
MAX_COLUMNS = 200
"""Columns in a model. A file may hold up to MAX_FILE_COLUMNS, of which some are chosen."""
MAX_LEVELS = 50_000
MAX_LEVEL_LENGTH = 1_000
MAX_FILE_COLUMNS = 2_000
MAX_FILE_BYTES = 2_000_000_000


def require_within(what: str, count: int, limit: int, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"Too many {what}: {count:,} is past the limit of {limit:,}. {remedy}")
