"""Where the study keeps things, relative to the folder that holds the Snakefile."""

from pathlib import Path

from fml.data.registry import DATASET_FILES, SOURCES

WORKFLOW = Path("workflow")
NOTEBOOKS = Path("notebooks")
RAW = Path("data/raw")
PREPARED = Path("data/prepared")
REPORTS = Path("reports")
LOGS = Path("logs")


def root() -> Path:
    """The nearest folder with a Snakefile, so that a notebook finds its data wherever it was started."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "Snakefile").is_file()), here)


def raw_files(dataset: str) -> list[Path]:
    """A data set's files, verified, and fetched first if a notebook is running outside the workflow."""
    from fml.data.fetch import fetch

    return [fetch(SOURCES[name], root() / RAW / name) for name in DATASET_FILES[dataset]]
