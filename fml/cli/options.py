"""The arguments that the commands share, and the checks that keep them from losing a file."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from fml.data.tables.table import Table

Reader = Callable[[Path], "Table"]
TablePath = Annotated[
    Path, typer.Argument(metavar="TABLE", help="Delimited text (also .gz, or - for standard input), Parquet or xlsx.")
]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by `fml fit`.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file [default: CSV on stdout]."),
]
DeviceName = Annotated[str, typer.Option(help="cpu, cuda or auto.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The same seed gives the same result.")]


def _reader(
    separator: Annotated[
        str | None, typer.Option(help="One character, or tab, space or none [default: recognised].")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark [default: recognised].")] = None,
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the first row holds names [default: recognised]."),
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2024 [default: recognised].")
    ] = None,
    skip_rows: Annotated[int, typer.Option(min=0, help="Rows to ignore at the top of the file.")] = 0,
    sheet: Annotated[str | None, typer.Option(help="The sheet to read, if a workbook has several.")] = None,
    encoding: Annotated[str, typer.Option(help="The encoding of a text file.")] = "utf-8-sig",
) -> Reader:
    from fml.data.tables.reading import Dialect, read_table
    from fml.data.tables.sources import NAMED_SEPARATORS

    if separator is not None and len(separator := NAMED_SEPARATORS.get(separator, separator)) != 1:
        raise ValueError(f"--separator takes one character, or tab, space or none; got {separator!r}.")
    return lambda path: read_table(path, Dialect(separator, decimal, header, skip_rows, sheet, encoding, day_first))


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a file, in place of its first argument, which is then a `Reader`."""
    own, shared = list(inspect.signature(command).parameters.values())[1:], inspect.signature(_reader).parameters

    @wraps(command, assigned=("__name__", "__doc__"))
    def wrapped(**options: Any) -> None:
        command(_reader(**{name: options.pop(name) for name in shared}), **options)

    wrapped.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    del wrapped.__wrapped__
    return wrapped


def say(message: str) -> None:
    print(message, file=sys.stderr)


def pairs(option: str, items: list[str] | None) -> dict[str, str]:
    if malformed := [item for item in items or [] if "=" not in item]:
        raise ValueError(f"{option} takes COLUMN=VALUE; got {malformed[0]!r}.")
    return {name.strip(): value.strip() for name, value in (item.split("=", 1) for item in items or [])}


def require_safe_output(output: Path | None, *inputs: Path | None) -> None:
    if output is None:
        return
    if not output.resolve().parent.is_dir() or not os.access(output.resolve().parent, os.W_OK) or output.is_dir():
        raise ValueError(f"Cannot write {output}: name a file in a folder that exists and can be written to.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"Writing {output} would overwrite the input. Choose another name.")


def require_only_a_model_at(output: Path) -> None:
    """A model may replace a model, but never a table whose name was typed by mistake."""
    from safetensors import SafetensorError, safe_open

    if output.is_file() and output.stat().st_size:
        try:
            safe_open(output, "np")
        except SafetensorError:
            raise ValueError(f"{output} exists and is not a model. Choose another name, or delete it.") from None
