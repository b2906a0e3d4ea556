"""The steps that the workflow's rules call. Each imports only what it needs."""

import json
import sys
from pathlib import Path

import typer

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def download(destination: Path) -> None:
    from fml.data.fetch import fetch
    from fml.data.registry import SOURCES

    fetch(SOURCES[destination.name], destination)


@app.command()
def split(dataset: str, seed: int, table: str, destination: Path) -> None:
    from fml.study.uci.prepare import prepare_split, save_arrays

    save_arrays(prepare_split(dataset, seed, json.loads(table))._asdict(), destination)


@app.command()
def proposal(split: Path, components: int, seed: int, destination: Path) -> None:
    from fml.study.uci.prepare import fit_proposal, read_split, save_arrays

    save_arrays(fit_proposal(read_split(split), components, seed), destination)


@app.command()
def notebook(source: Path, executed: Path, output: Path, parameters: str, threads: int) -> None:
    from fml.study.runner import NotebookError, run_notebook

    try:
        run_notebook(source, executed, output, json.loads(parameters), threads)
    except NotebookError as error:
        sys.exit(str(error))


@app.command()
def collect(destination: Path, runs: list[Path]) -> None:
    from fml.study import results

    results.collect(runs, destination)


@app.command()
def report(results: Path, destination: Path, settings: str, runs: list[Path], alone: bool = False) -> None:
    from fml.study.report.build import build_report

    build_report(results, destination, json.loads(settings), runs, linked=not alone)


if __name__ == "__main__":
    try:
        app()
    except OSError as failure:
        sys.exit(f"error: {failure}")
