"""The `fml` command. Heavy imports wait inside each command, so that help and refusals are quick."""

import gc
import os
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import fml
from fml.limits import MAX_ROWS
from fml.scaffold import write_study

if TYPE_CHECKING:
    from fml.data.tables.reading import Table

app = typer.Typer(
    help="Fit a normalised density to a table, score rows with it, and draw new rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

TablePath = Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV, whitespace-separated, Parquet or xlsx.")]
ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by `fml fit`.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A .csv, .tsv, .parquet or .xlsx file [default: CSV on stdout]."),
]
DeviceName = Annotated[str, typer.Option(help="cpu, cuda or auto.")]
Separator = Annotated[str | None, typer.Option(help="One character, or tab, space or none [default: recognised].")]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark [default: recognised].")]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether the first row holds names [default: recognised]."),
]
SkipRows = Annotated[int, typer.Option(min=0, help="Rows to ignore at the top of the file.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read, if a workbook has several.")]
Encoding = Annotated[str, typer.Option(help="The encoding of a text file.")]


@app.command()
def fit(
    table: TablePath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    columns: Annotated[
        list[str] | None,
        typer.Option(help="Names or positions from 1, comma-separated [default: all numeric]."),
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Columns to leave out.")] = None,
    given: Annotated[list[str] | None, typer.Option(help="Columns to condition on.")] = None,
    effort: Annotated[float, typer.Option(help="Scales the training time.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    device: DeviceName = "cpu",
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    skip_rows: SkipRows = 0,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Fit a density to the numeric columns of TABLE."""
    from fml.data.tables.selection import counted, rows_to_fit

    _require_safe_output(output, table)
    _require_only_a_model_at(output)
    source = _read(table, separator, decimal, header, skip_rows, sheet, encoding)
    context = source.resolve(given or [])
    rows = rows_to_fit(source, _say, columns or [], exclude or [], context)
    del source
    model = fml.FenchelDensity(given=context or None, effort=effort, device=device, random_state=seed)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        model.fit(rows).save(output)
    for note in notes:
        _say(str(note.message))
    _say(f"Fitted {counted(len(rows), 'row')} of {', '.join(map(repr, rows.columns))}.")
    _say(f"Wrote {output}." if context else f"Wrote {output}; {model.log_partition_}.")


@app.command()
def score(
    model: ModelPath,
    table: TablePath,
    output: Output = None,
    tail: Annotated[bool, typer.Option("--tail", help="Also add tail_probability, an outlier score.")] = False,
    device: DeviceName = "cpu",
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    skip_rows: SkipRows = 0,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Copy every row of TABLE, in order, and add its log_density. An incomplete row gets an empty one."""
    import pandas as pd

    from fml.data.tables.selection import counted, matching_numbers
    from fml.data.tables.writing import require_writable, write_table

    require_writable(output)
    _require_safe_output(output, table, model)
    source = _read(table, separator, decimal, header, skip_rows, sheet, encoding)
    density = fml.load(model, device)
    needed = [name for name in density.columns_ if name not in density.constant_columns_]
    if not all(str(name) in source.cells for name in needed) and len(source.numeric) == len(density.columns_):
        needed = density.columns_
    numbers = matching_numbers(source, needed, _say).reindex(columns=density.columns_)
    rows = numbers.fillna(density.constant_columns_).dropna()
    for name in ["log_density", "tail_probability"] if tail else ["log_density"]:
        if name in source.cells:
            raise ValueError(f"{table} already has a {name} column. Rename or remove it.")
    scores = pd.Series(density.score_samples(rows) if len(rows) else [], rows.index, dtype=float)
    source.cells["log_density"] = scores
    if tail:
        source.cells["tail_probability"] = pd.Series(density.tail_probability_of(scores), rows.index)
    if unscored := len(numbers) - len(rows):
        _say(f"Left the score empty in {counted(unscored, 'incomplete row')} of {len(numbers):,}.")
    write_table(source.cells, output)


@app.command()
def sample(
    model: ModelPath,
    count: Annotated[
        int | None,
        typer.Option("--count", "-n", min=1, max=MAX_ROWS, help="Rows [default: 1000, or 1 per --given row]."),
    ] = None,
    given: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="For a conditional model: rows of its given columns.")
    ] = None,
    output: Output = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed gives the same rows.")] = None,
    device: DeviceName = "cpu",
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    skip_rows: SkipRows = 0,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Draw new rows from MODEL."""
    import pandas as pd

    from fml.data.tables.header import column_names
    from fml.data.tables.selection import matching_numbers
    from fml.data.tables.writing import require_writable, write_table

    require_writable(output)
    _require_safe_output(output, model, *([given] if given else []))
    density = fml.load(model, device)
    if density.given_columns_ and given is None:
        raise ValueError(f"{model} is conditional: pass --given with a table of {density.given_columns_}.")
    if given is not None and not density.given_columns_:
        raise ValueError(f"{model} is not conditional. Fit one with `fml fit --given`.")
    context = None
    if given is not None:
        source = _read(given, separator, decimal, header, skip_rows, sheet, encoding)
        context = matching_numbers(source, density.given_columns_, _say)
    rows = density.sample(count or (1000 if given is None else 1), seed, given=context)
    if not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(rows, columns=column_names(None, rows.shape[1]))
    write_table(rows, output)


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")]) -> None:
    """Write the study's workflow and notebooks into DIR."""
    write_study(folder)
    _say(f"Wrote the study to {folder}. Run `snakemake` there to make its report.")
    if find_spec("papermill") is None:
        _say("That needs the `study` extra, which is not installed: install fenchel-minimax[study].")


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(fml.__version__)
        raise typer.Exit


def main() -> None:
    # Importing PyTorch makes millions of objects, and no garbage. Searching them costs a fifth of a short command.
    gc.set_threshold(100_000)
    try:
        app()
    except (ValueError, OSError, FloatingPointError) as error:
        _say(f"error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _read(
    path: Path,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    skip_rows: int,
    sheet: str | None,
    encoding: str,
) -> "Table":
    from fml.data.tables.reading import Dialect, read_table
    from fml.data.tables.sources import NAMED_SEPARATORS

    if separator is not None and len(separator := NAMED_SEPARATORS.get(separator, separator)) != 1:
        raise ValueError(f"--separator takes one character, or tab, space or none; got {separator!r}.")
    return read_table(path, Dialect(separator, decimal, header, skip_rows, sheet, encoding))


def _require_only_a_model_at(output: Path) -> None:
    """A model may replace a model, but never a table whose name was typed by mistake."""
    from safetensors import SafetensorError, safe_open

    if output.is_file() and output.stat().st_size:
        try:
            safe_open(output, "np")
        except SafetensorError:
            raise ValueError(f"{output} exists and is not a model. Choose another name, or delete it.") from None


def _require_safe_output(output: Path | None, *inputs: Path) -> None:
    if output is None:
        return
    if not output.resolve().parent.is_dir() or not os.access(output.resolve().parent, os.W_OK) or output.is_dir():
        raise ValueError(f"Cannot write {output}: name a file in a folder that exists and can be written to.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"Writing {output} would overwrite the input. Choose another name.")
