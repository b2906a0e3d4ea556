"""Each of the commands."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fml
from fml.cli.options import (
    DeviceName,
    ModelPath,
    Output,
    Reader,
    Seed,
    TablePath,
    pairs,
    reads_tables,
    require_only_a_model_at,
    require_safe_output,
    say,
)
from fml.limits import MAX_ROWS
from fml.scaffold import write_study
from fml.wording import counted, listed

if TYPE_CHECKING:
    from fml.data.tables.table import Table
    from fml.density.fitted import FittedTable

app = typer.Typer(
    help="Fit a normalised density to a table. Then score its rows, fill its gaps and draw new rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
@reads_tables
def fit(
    read: Reader,
    table: TablePath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    columns: Annotated[
        list[str] | None, typer.Option(help="Names or positions from 1, comma-separated [default: all].")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Columns to leave out.")] = None,
    given: Annotated[list[str] | None, typer.Option(help="Columns to condition on.")] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=KIND", help="number, continuous, rounded, category, date, duration, id or text."),
    ] = None,
    bounds: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=LOW..HIGH", help="For samples. Either end may be empty.")
    ] = None,
    effort: Annotated[float, typer.Option(help="Scales the training time.")] = 1.0,
    seed: Seed = 0,
    device: DeviceName = "cpu",
) -> None:
    """Fit a density to TABLE, and say what each column was taken for."""
    from fml.data.tables.selection import rows_to_fit

    require_safe_output(output, table)
    require_only_a_model_at(output)
    source = read(table)
    context = source.resolve(given or [])
    kinds, ranges = (
        {name: value for names, value in pairs(*option).items() for name in source.resolve([names])}
        for option in (("--kind", kind), ("--bounds", bounds))
    )
    if malformed := [ends for ends in ranges.values() if ends.count("..") != 1]:
        raise ValueError(f"--bounds takes COLUMN=LOW..HIGH, such as age=0..120; got {malformed[0]!r}.")
    model = fml.FenchelDensity(
        given=context or None,
        kinds=kinds or None,
        bounds={name: tuple(end.strip() or None for end in ends.split("..")) for name, ends in ranges.items()} or None,
        day_first=source.day_first,
        effort=effort,
        device=device,
        random_state=seed,
    )
    rows = rows_to_fit(source, say, columns or [], exclude or [], context, kinds)
    del source
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(rows).save(output)
    say(f"Fitted {counted(len(rows), 'row')}, with {counted(int(rows.isna().sum().sum()), 'missing cell')}.")
    for each in dict.fromkeys(model.kinds_.values()):
        say(f"  {each}: {listed([name for name, own in model.kinds_.items() if own == each], 200)}")
    for rule in model.rules_:
        say(f"  rule: {rule}")
    say(f"Wrote {output}." if context else f"Wrote {output}; {model.log_partition_}.")


@app.command()
@reads_tables
def score(
    read: Reader,
    model: ModelPath,
    table: TablePath,
    output: Output = None,
    tail: Annotated[
        bool, typer.Option("--tail", help="Also add tail_probability, which is low for an odd row.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also add that and, for an odd row, its odd_cells.")
    ] = False,
    device: DeviceName = "cpu",
) -> None:
    """Copy every row of TABLE, in order, and add its log_density."""
    import numpy as np
    import pandas as pd

    from fml.cli.matching import Match

    fitted = _open(model, device, output, table)
    match = Match.of(_read_for(read, table, output), fitted)
    rows, added = match.rows, ["log_density", "tail_probability", "odd_cells"][: 3 if explain else 1 + tail]
    if taken := [name for name in added if name in match.source.cells]:
        raise ValueError(f"{table} already has a {taken[0]} column. Rename or remove it.")
    scores = {"log_density": pd.Series(fitted.log_densities(rows), rows.index)}
    if tail or explain:
        scores["tail_probability"] = pd.Series(np.exp(-fitted.outlier_scores(rows)), rows.index)
    if explain:
        scores["odd_cells"] = fitted.odd_cells(rows[scores["tail_probability"] < 0.05]).map(", ".join).astype("str")
    match.write(output, scores)


@app.command()
@reads_tables
def impute(
    read: Reader,
    model: ModelPath,
    table: TablePath,
    output: Output = None,
    draw: Annotated[bool, typer.Option("--draw", help="Fill at random, for multiple imputation.")] = False,
    seed: Seed = None,
    device: DeviceName = "cpu",
) -> None:
    """Copy TABLE with each empty cell's median or mode filled in."""
    import numpy as np

    from fml.cli.matching import Match

    fitted = _open(model, device, output, table)
    match = Match.of(_read_for(read, table, output), fitted)
    filled = fitted.impute(match.rows, 1, np.random.default_rng(seed))[0] if draw else fitted.impute(match.rows)
    new = {own: filled[name][match.rows[name].isna()].dropna() for name, own in match.columns.items()}
    match.write(output, new)
    say(f"Filled {counted(sum(map(len, new.values())), 'cell')}.")


@app.command()
@reads_tables
def sample(
    read: Reader,
    model: ModelPath,
    count: Annotated[
        int | None,
        typer.Option("--count", "-n", min=1, max=MAX_ROWS, help="Rows [default: 1000, or 1 per --given row]."),
    ] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Fix a cell in every row.")] = None,
    given: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Rows of some columns, to draw the others for.")
    ] = None,
    output: Output = None,
    seed: Seed = None,
    device: DeviceName = "cpu",
) -> None:
    """Draw new rows from MODEL."""
    import numpy as np
    import pandas as pd

    from fml.cli.matching import Match
    from fml.data.tables.header import column_names
    from fml.data.tables.writing import require_writable, write_table

    count = count or (1000 if given is None else 1)
    require_writable(output, count)
    fitted = _open(model, device, output, given)
    schema, names = fitted.schema, fitted.schema.names
    labels = list(map(str, names)) if schema.named else column_names(None, len(names))
    by_label = dict(zip(labels, names, strict=True))
    fixed = {by_label.get(label, label): cell or None for label, cell in pairs("--where", where).items()}
    conditions = {name: pd.Series([cell]) for name, cell in fixed.items()}
    if given is not None:
        source = read(given)
        wanted = [j for j in schema.given or range(len(names)) if names[j] not in fixed]
        offered = [j for j in wanted if labels[j] in source.cells and not schema.given]
        rows = Match.of(source, fitted, offered or wanted).rows
        require_writable(output, count * len(rows))
        conditions = dict(rows.items()) | {name: pd.Series(cell, rows.index) for name, cell in fixed.items()}
    if lacking := [names[j] for j in schema.given if names[j] not in conditions]:
        raise ValueError(f"{model} is conditional: pass --given with a table of {lacking}, or --where for each.")
    samples = fitted.sample(count, np.random.default_rng(seed), conditions or None)
    write_table(pd.DataFrame(samples).set_axis(labels, axis=1), output)


@app.command()
@reads_tables
def check(
    read: Reader,
    model: ModelPath,
    table: TablePath,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The page [default: MODEL-check.html].")] = None,
    seed: Seed = 0,
    device: DeviceName = "cpu",
) -> None:
    """Write one offline page that compares MODEL's samples with TABLE."""
    import numpy as np

    from fml.cli.matching import Match
    from fml.density.check.page import render
    from fml.files import atomic_path

    output = output or model.with_name(f"{model.stem}-check.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Cannot write {output}: its name must end in .html.")
    require_safe_output(output, model, table)
    fitted = _open(model, device)
    rows = Match.of(read(table), fitted).rows
    page = render(fitted, rows, f"{model.name} against {table.name}", np.random.default_rng(seed))
    with atomic_path(output) as scratch:
        scratch.write_text(page, encoding="utf-8")
    say(f"Wrote {output}.")


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it does not exist.")]) -> None:
    """Write the study's workflow and notebooks into DIR."""
    write_study(folder)
    say(f"Wrote the study to {folder}. Run `snakemake` there to make its report.")
    if find_spec("papermill") is None:
        say("That needs the `study` extra, which is not installed: install fenchel-minimax[study].")


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(fml.__version__)
        raise typer.Exit


def _open(model: Path, device: str, output: Path | None = None, table: Path | None = None) -> "FittedTable":
    from fml.data.tables.writing import require_writable

    require_writable(output)
    require_safe_output(output, model, table)
    from fml.density.storage.file import read_model

    return read_model(model, device)[1]


def _read_for(read: Reader, table: Path, output: Path | None) -> "Table":
    from fml.data.tables.writing import require_writable

    source = read(table)
    require_writable(output, len(source.cells))
    return source
