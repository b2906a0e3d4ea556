"""The Slurm profile, on a real one-node cluster with two partitions, a stand-in GPU and a short MinJobAge."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not os.getenv("FML_TEST_SLURM"), reason="set FML_TEST_SLURM=1, as root, to start Slurm")

CANCEL_WHEN_PAUSED = "(until [[ -e paused ]]; do sleep 0.5; done; scancel --signal=KILL --full $(<paused)) &"
CAPPED = "cluster={gpu_partition: gpu, max_runtime: 30}"
ONE_JOB_A_FAMILY = [
    "uci/wine",
    "toy-bias/all",
    "vae/digits",
    "text/pydoc",
    "gan/digits",
    "rl/multigoal",
    "stein-vi/all",
]


@pytest.fixture(scope="module")
def on_slurm():
    """Runs the profile, and returns Slurm's record of each job. The link is the remedy for a space in the path."""
    with tempfile.TemporaryDirectory(dir="/tmp") as plain:
        Path(plain, "env").symlink_to(sys.prefix)
        snakemake = (f"{plain}/env/bin/python", "-m", "snakemake", "--profile", "slurm")

        def run(project, *settings, target="all", beside=""):
            command = (*snakemake, target, "--config", "scale=demo", *settings)
            script = f'{beside} "$@" && touch "$SLURM_JOBS_DONE" && cat "$SLURM_JOBS_DONE"'
            said = project.run("slurm/local-cluster.sh", "bash", "-c", script, "-", *command)
            return [line for line in said.splitlines() if line.startswith("JobId=")]

        yield run


def test_the_whole_demo_runs_with_gpu_jobs_and_a_laptop_repeats_its_numbers(project, on_slurm, browse, compile_tables):
    jobs = on_slurm(project, "device=auto", "cluster={partition: cpu, gpu_partition: gpu, gres: 'gpu:1'}")
    assert {re.search(r"Partition=(\S+)", job)[1] for job in jobs} == {"cpu", "gpu"}
    assert all("JobState=COMPLETED" in job for job in jobs)
    scores = project.scores()
    assert set(scores.family) == {"uci", "toy", "energy", "table", "vae", "text", "gan", "rl", "stein"}
    assert len(browse(project.folder / "reports/demo/index.html")) > len(list(project.folder.glob("notebooks/*.ipynb")))
    compile_tables(project.folder / "reports/demo/tables")
    for job in ONE_JOB_A_FAMILY:
        shutil.rmtree(project.folder / "reports/demo/runs" / job)
    (project.folder / "reports/demo/results.csv").unlink()
    project.snakemake("reports/demo/results.csv", "--config", "device=auto")
    assert project.scores().equals(scores)


def test_a_killed_job_is_retried_with_more_memory_and_time_and_resumes(fragile, on_slurm):
    fragile.snakemake("--config", "families=[fragile]")
    undisturbed = fragile.scores()
    shutil.rmtree(fragile.folder / "reports")
    (fragile.folder / "steps").unlink()
    (fragile.folder / "pause").touch()
    jobs = on_slurm(fragile, "families=[fragile]", "device=auto", CAPPED, beside=CANCEL_WHEN_PAUSED)
    asked = [re.search(r"Partition=(\S+) TimeLimit=(\d+).*mem=(\w+)", job).groups() for job in jobs]
    assert asked == [("gpu", "20", "2000M"), ("gpu", "30", "4000M")]
    assert fragile.scores().equals(undisturbed)
    assert (fragile.folder / "steps").read_text().split() == [str(step) for step in (*range(1, 46), *range(41, 61))]


def test_a_download_runs_on_the_submitting_host(fragile, on_slurm, tmp_path, monkeypatch):
    (tmp_path / "mine").write_bytes(b"rows")
    source = ("mine", hashlib.sha256(b"rows").hexdigest(), (), "", "")
    fragile.append("fml/data/registry.py", f"SOURCES['mine'] = Source{source}\n")
    monkeypatch.setenv("FML_DATA_MIRROR", str(tmp_path))
    assert on_slurm(fragile, target="data/raw/mine") == []
    assert (fragile.folder / "data/raw/mine").read_bytes() == b"rows"
