"""Where an unfinished job keeps its state. Snakemake empties a job's output before each attempt, so not there."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fml.study.sources import notebook_sources

if TYPE_CHECKING:
    from fml.study.run import Case


def checkpoint_folder(parent: Path, notebook: Path, parameters: dict[str, Any]) -> Path:
    """A folder in `parent` for this code and these parameters. Other folders, and damaged files, are deleted."""
    digest = hashlib.sha256(json.dumps(parameters, sort_keys=True).encode())
    for source in (str(notebook), *notebook_sources(notebook)):
        digest.update(Path(source).read_bytes())
    folder = parent / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    for outdated in set(parent.glob("*/")) - {folder}:
        shutil.rmtree(outdated)
    for checkpoint in folder.glob("*.pt"):
        if not _is_intact(checkpoint):
            checkpoint.unlink()
    return folder


def checkpoint_of(folder: str | None, case: "Case", *settings: object) -> Path | None:
    if folder is None:
        return None
    Path(folder).mkdir(parents=True, exist_ok=True)
    return Path(folder, "_".join(map(str, [case.dataset, case.method, case.seed, *settings])) + ".pt")


def _is_intact(checkpoint: Path) -> bool:
    """PyTorch writes a zip archive with checksums, but does not test them when it loads one."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False
