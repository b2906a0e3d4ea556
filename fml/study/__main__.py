"""The steps that the workflow's rules call. Each imports only what it needs."""

import json
import sys
import tempfile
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
def images(dataset: str, own: str, destination: Path) -> None:
    from fml.study.image_sets import prepare_images

    prepare_images(dataset, (json.loads(own) or {}).get("path"), destination)


@app.command()
def classifier(images: Path, destination: Path) -> None:
    from fml.data.images import Images
    from fml.study.image_scores import save_classifier, train_classifier

    save_classifier(train_classifier(Images.open(images)), destination)


@app.command()
def corpus(dataset: str, own: str, destination: Path) -> None:
    from fml.study.text.prepare import prepare_corpus, save_corpus

    save_corpus(prepare_corpus(dataset, (json.loads(own) or {}).get("path")), destination)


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


@app.command()
def incomplete(destination: Path, settings: str, runs: list[Path]) -> None:
    """The report of the experiments that finished. It leaves no results.csv that could pass for the whole."""
    from fml.study import results
    from fml.study.report.build import build_report

    with tempfile.TemporaryDirectory() as scratch:
        results.collect(runs, Path(scratch, "results.csv"))
        build_report(Path(scratch, "results.csv"), destination, json.loads(settings), runs, linked=False)


if __name__ == "__main__":
    try:
        app()
    except (OSError, ValueError) as failure:
        sys.exit(f"error: {failure}")
