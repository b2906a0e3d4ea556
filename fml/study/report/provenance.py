"""Where a report's numbers came from."""

import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

import fml
from fml.data.registry import DATASET_FILES, SOURCES
from fml.study.engine.digests import content_digest
from fml.study.engine.paths import REPORTS


def describe_run(details: list[dict[str, Any]], command: str) -> dict[str, list[str]]:
    """From each job's run.json."""
    machines, usage = (pd.DataFrame([detail[key] for detail in details]) for key in ("machine", "usage"))
    days = sorted({f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}" for moment in usage.ended.agg(["min", "max"])})
    hours, megabytes = usage.cpu_seconds.sum() / 3600, usage.peak_mb.max()
    cost = f"{len(usage)}, which took {hours:.2f} CPU hours in all, and at most {megabytes:,.0f} MB each. "
    cost += "A job that resumed counts its last attempt."
    about = {"Date": [" to ".join(days)], "Commit": [commit()], "Command": [command], "Jobs": [cost]}
    about["fenchel-minimax"] = [fml.__version__]
    return about | {key: list(values.unique()) for key, values in machines.items()}


def commit() -> str:
    """A job reruns when its code changes, so this is every job's too. Reports do not count as edits."""
    if not (head := _git("rev-parse", "--short=10", "HEAD")):
        return "unknown"
    return head + "+edits" * bool(_git("status", "--porcelain", "--untracked-files=no", "--", ".", f":!{REPORTS}"))


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() if shutil.which("git") else ""


def data_files(settings: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Each one's name, credit and checksum."""
    names = dict.fromkeys(name for dataset in settings["datasets_used"] for name in DATASET_FILES.get(dataset, ()))
    sources = [SOURCES[name] for name in names]
    return [(source.name, f"{source.credit}; {source.licence}", source.checksum) for source in sources] + [
        (Path(entry["path"]).name, f"Your own, as {name}", content_digest(Path(entry["path"])))
        for name, entry in settings["own_data"].items()
    ]
