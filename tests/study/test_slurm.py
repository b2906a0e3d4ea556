import os
import sys

import pytest

from fml.study.results import read_results

SMALL = "experiments={uci: {datasets: [wine], methods: [fml, kde], seeds: 1, job_per: [method]}}"


@pytest.mark.skipif(" " in sys.executable, reason="Snakemake does not quote its Python's path in job scripts")
@pytest.mark.skipif(not os.getenv("FML_TEST_SLURM"), reason="set FML_TEST_SLURM=1, as root, to start a local Slurm")
def test_the_profile_runs_cpu_and_gpu_jobs_on_a_real_slurm(project):
    snakemake = (sys.executable, "-m", "snakemake", "--profile", "slurm", "all")
    settings = ("--config", "scale=demo", "families=[uci]", "device=auto", SMALL)
    jobs = project.run(
        "slurm/local-cluster.sh", "bash", "-c", '"$@" && scontrol --oneliner show jobs', "-", *snakemake, *settings
    )
    submitted = [line for line in jobs.splitlines() if line.startswith("JobId=")]
    assert sorted("gres:gpu" in line or "gres/gpu" in line for line in submitted) == [False, False, True]
    assert set(read_results(project.folder / "reports/demo/results.csv").method) == {"fml", "kde"}
