"""The study as Snakemake sees it: each experiment cut into jobs, with their inputs and resources."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from fml.study.config import OWN_DATA, Config, family_of
from fml.study.names import require_known
from fml.study.paths import NOTEBOOKS, REPORTS
from fml.study.sources import notebook_sources

Wildcards = Any


@dataclass(frozen=True)
class Job:
    """One execution of a notebook, over every combination of its data sets, methods and seeds."""

    datasets: list[str]
    methods: list[str]
    seeds: list[int]


class Study:
    """The methods that take `wildcards` are the input, parameter and resource functions of notebook rules."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.folder = REPORTS / config["scale"]
        self.incomplete_report = self.folder / "incomplete.html"
        self.experiments: dict[str, Config] = config["experiments"]
        self.jobs = {name: _jobs_of(block) for name, block in self.experiments.items()}

    def offers(self, experiment: str, *, datasets: Collection[str], methods: Collection[str]) -> None:
        """Refuse a configured data set or method that the experiment does not have."""
        for key, kind, known in (("datasets", "data set", datasets), ("methods", "method", methods)):
            for name in self.experiments.get(experiment, {}).get(key, []):
                require_known(f"experiments.{experiment}.{key}", kind, name, known)

    def run_folders(self, without: Collection[str] = ()) -> list[str]:
        kept = (name for name in self.jobs if name not in without)
        return [str(self.folder / "runs" / name / job) for name in kept for job in self.jobs[name]]

    def report_settings(self, unfinished: Mapping[str, list[str]] | None = None) -> str:
        """`unfinished` experiments, with the logs of their failed jobs, are named instead of shown."""
        unfinished = unfinished or {}
        datasets = [name for block in self.experiments.values() for name in block["datasets"]]
        return json.dumps(
            {
                "scale": self.config["scale"],
                "families": {
                    family: [name for name in self.experiments if family_of(name) == family and name not in unfinished]
                    for family in self.config["families"]
                },
                "datasets": list(dict.fromkeys(datasets)),
                "own": {
                    name: entry["path"]
                    for kind in OWN_DATA
                    for name, entry in self.config[kind].items()
                    if name in datasets
                },
                "unfinished": unfinished,
                "unsupplied": self.config["unsupplied"],
            }
        )

    def job(self, wildcards: Wildcards) -> Job:
        return self.jobs[wildcards.experiment][wildcards.job]

    def notebook(self, wildcards: Wildcards) -> str:
        return str(self._notebook(wildcards))

    def code(self, wildcards: Wildcards) -> list[str]:
        return notebook_sources(self._notebook(wildcards))

    def parameters(self, wildcards: Wildcards) -> str:
        job, block = self.job(wildcards), self.experiments[wildcards.experiment]
        device = self.config["device"] if self.gpus(wildcards) else "cpu"
        axes = {"dataset": job.datasets, "method": job.methods, "seed": job.seeds, "device": device}
        return json.dumps(axes | block["parameters"], sort_keys=True)

    def gpus(self, wildcards: Wildcards) -> int:
        cpu_only = self.experiments[wildcards.experiment]["cpu_only"]
        wanted = cpu_only != "all" and not set(self.job(wildcards).methods) <= set(cpu_only)
        return int(wanted and self.config["device"] != "cpu")

    def threads(self, wildcards: Wildcards) -> int:
        return self.experiments[wildcards.experiment]["threads"]

    def resource(self, name: str) -> Callable[[Wildcards, int], int]:
        """A retry asks for more."""
        return lambda wildcards, attempt: attempt * self.experiments[wildcards.experiment][name]

    def _notebook(self, wildcards: Wildcards) -> Path:
        return NOTEBOOKS / f"{wildcards.experiment}.ipynb"


def _jobs_of(block: Config) -> dict[str, Job]:
    axes = {"dataset": block["datasets"], "method": block["methods"], "seed": list(range(block["seeds"]))}
    groups = [[[value] for value in values] if axis in block["job_per"] else [values] for axis, values in axes.items()]
    jobs = {}
    for datasets, methods, seeds in product(*groups):
        labels = {"dataset": datasets[0], "method": methods[0], "seed": f"seed-{seeds[0]}"}
        name = "_".join(labels[axis] for axis in axes if axis in block["job_per"])
        if set(datasets) <= set(block["one_seed"]):
            if 0 not in seeds:
                continue
            seeds = [0]
        jobs[name or "all"] = Job(datasets, methods, seeds)
    return jobs
