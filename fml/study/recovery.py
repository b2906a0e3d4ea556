"""What the workflow does about a call that was killed, or in which some jobs failed."""

import fcntl
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from fml.study.jobs import Study
from fml.study.paths import LOGS

STATE = Path(".snakemake")


def release_dead_locks() -> IO[str]:
    """Remove the locks that a killed Snakemake left, unless another is alive. Keep the result open while running.

    Every call holds a shared lock on one file, which the system drops however the call ends.
    """
    STATE.mkdir(exist_ok=True)
    presence = (STATE / "running").open("a+")
    with suppress(OSError):  # Another call is alive, or the file system has no locks.
        fcntl.flock(presence, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(STATE / "locks", ignore_errors=True)
    with suppress(OSError):
        fcntl.flock(presence, fcntl.LOCK_SH)
    return presence


def unfinished_jobs(study: Study) -> dict[str, list[str]]:
    """For each experiment that lacks results, the logs of its jobs that have none."""
    missing = {
        name: [job for job in jobs if not (study.folder / "runs" / name / job / "results.csv").is_file()]
        for name, jobs in study.jobs.items()
    }
    logs = LOGS / study.config["scale"]
    return {name: [str(logs / name / f"{job}.log") for job in jobs] for name, jobs in missing.items() if jobs}


def report_what_finished(study: Study) -> str:
    """Write incomplete.html, and return a message that names the jobs without results."""
    if not (unfinished := unfinished_jobs(study)):
        return ""
    lines = ["These jobs have no results. Their logs, if they started:"]
    lines += [f"  {log}" for logs in unfinished.values() for log in logs]
    if runs := study.run_folders(without=unfinished):
        page, settings = study.incomplete_report, study.report_settings(unfinished)
        if subprocess.run([sys.executable, "-m", "fml.study", "incomplete", page, settings, *runs]).returncode == 0:
            lines.append(f"The experiments that finished are in {page.resolve()}")
    return "\n".join(lines)
