"""The study as Snakemake sees it: each experiment cut into jobs, with their inputs and resources."""

import json
import os
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from fml.study.engine.config import Config
from fml.study.engine.digests import digest_of
from fml.study.engine.experiments import FAMILIES, Method, family_of, methods_of
from fml.study.engine.paths import NOTEBOOKS, REPORTS, WORKFLOW
from fml.study.engine.prepared import Preparation
from fml.study.engine.sources import PACKAGE, sources

Wildcards = Any
TUNING_SEED = 1000  # No reported run has it.


@dataclass(frozen=True)
class Job:
    """One execution of a notebook, over every combination of its data sets, methods and seeds."""

    datasets: list[str]
    methods: list[str]
    seeds: list[int]

    @property
    def is_tuning(self) -> bool:
        return self.seeds == [TUNING_SEED]


class Study:
    """The methods that take `wildcards` are the input, parameter and resource functions of rules."""

    def __init__(self, config: Config, overrides: Mapping[str, Any] | None = None) -> None:
        """`overrides` are the part of `config` that the call gave."""
        self.config = config
        settings = [
            f"{key}={value if isinstance(value, str) else json.dumps(value)}"
            for key, value in (overrides or {}).items()
        ]
        self.command = shlex.join(["snakemake", *["--config"] * bool(settings), *settings])
        self.folder = REPORTS / config["scale"]
        self.incomplete_report = self.folder / "incomplete.html"
        self.experiments: dict[str, Config] = config["experiments"]
        self.methods = {name: methods_of(name, config["own_methods"].get(name, {})) for name in self.experiments}
        self.jobs = {name: _jobs_of(block, self.methods[name]) for name, block in self.experiments.items()}

    @property
    def own_functions(self) -> list[str]:
        """Those of the user's that this call will need."""
        methods = (entry for name in self.experiments for entry in self.config["own_methods"].get(name, {}).values())
        sections = (text for name, text in self.config["sections"].items() if name in self.experiments)
        return [*(entry.get("options", {}).get("make", entry["function"]) for entry in methods), *sections]

    def run_folders(self, without: Collection[str] = ()) -> list[str]:
        return [self._folder(name, job) for name in self.jobs if name not in without for job in self.jobs[name]]

    def job(self, wildcards: Wildcards) -> Job:
        return self.jobs[wildcards.experiment][wildcards.job]

    def inputs(self, wildcards: Wildcards) -> dict[str, Any]:
        """What every job reads: its notebook, the code that it and its methods import, and its methods' trials."""
        name, job = wildcards.experiment, self.job(wildcards)
        methods = [self.methods[name][method] for method in job.methods if method in self.methods[name]]
        functions = [text for method in methods for text in (method.function, method.options.get("make")) if text]
        return {
            "notebook": str(NOTEBOOKS / f"{name}.ipynb"),
            "code": sources(f"{name}.ipynb", *functions),
            "tuned": list(dict.fromkeys(folder for *_, folder in self._tunings(name, job))),
        }

    def parameters(self, wildcards: Wildcards) -> str:
        job, device = self.job(wildcards), self.config["device"] if self.gpus(wildcards) else "cpu"
        axes = {"dataset": job.datasets, "method": job.methods, "seed": job.seeds, "device": device}
        return json.dumps(axes | self.experiments[wildcards.experiment]["parameters"], sort_keys=True)

    def context(self, wildcards: Wildcards) -> str:
        """A notebook job's, as the runner takes it."""
        name, job, inputs = wildcards.experiment, self.job(wildcards), self.inputs(wildcards)
        own, trials = self.config["own_methods"].get(name, {}), _trials(self.experiments[name], job.methods)
        fields = {
            "own_methods": {name: {method: own[method] for method in job.methods if method in own}},
            "options": {method: dict.fromkeys(job.datasets, each[0]) for method, each in trials.items()},
            "trials": trials if job.is_tuning else None,
            "tuned": self._tunings(name, job),
        }
        return self.context_of(job.datasets, inputs["code"], **fields)

    def preparation(self, step: Preparation) -> Callable[[Wildcards], str]:
        def settings(wildcards: Wildcards) -> str:
            arguments = {name: value if name == "dataset" else int(value) for name, value in wildcards.items()}
            return self.context_of(
                [wildcards.dataset], sources(step.function), function=step.function, arguments=arguments
            )

        return settings

    def context_of(self, datasets: list[str], code: list[str], **fields: Any) -> str:
        """Its digest follows the content of the code and of the user's files, and a change reruns the job."""
        own = {name: entry for name, entry in self.config["own_data"].items() if name in datasets}
        digest = digest_of([*code, *(entry["path"] for entry in own.values())])
        return json.dumps({"own_data": own, "digest": digest} | fields, sort_keys=True)

    def gpus(self, wildcards: Wildcards) -> int:
        cpu_only, table = self.experiments[wildcards.experiment]["cpu_only"], self.methods[wildcards.experiment]
        able = (name not in cpu_only and (name not in table or table[name].gpu) for name in self.job(wildcards).methods)
        return int(self.config["device"] != "cpu" and cpu_only != "all" and any(able))

    def threads(self, wildcards: Wildcards) -> int:
        return self.experiments[wildcards.experiment]["threads"]

    def resources(self, **of_step: int) -> dict[str, Callable[..., Any]]:
        """A step's, from its `mem_mb` and `runtime`, or else a notebook job's. A retry asks for more."""
        cluster = self.config["cluster"]
        gpus = (lambda wildcards: 0) if of_step else self.gpus

        def amount(name: str, wildcards: Wildcards, attempt: int) -> int:
            return attempt * (of_step or self.experiments[wildcards.experiment])[name]

        found: dict[str, Callable[..., Any]] = {
            "mem_mb": lambda wildcards, attempt: amount("mem_mb", wildcards, attempt),
            "runtime": lambda wildcards, attempt: min(amount("runtime", wildcards, attempt), cluster["max_runtime"]),
            "gres" if cluster["gres"] else "gpu": lambda wildcards: (cluster["gres"] or 1) if gpus(wildcards) else None,
        }
        if partitions := cluster["partition"] or cluster["gpu_partition"]:
            on_gpus = cluster["gpu_partition"] or partitions
            found["slurm_partition"] = lambda wildcards: on_gpus if gpus(wildcards) else cluster["partition"]
        return found

    def report_inputs(self) -> list[str]:
        """The layout, each section's code, and the notebooks whose first cells state the questions."""
        modules = [
            f"{package}.{name}.section" for name in self.config["families"] for package in (FAMILIES, "fml.study")
        ]
        own = (text for name, text in self.config["sections"].items() if name in self.experiments)
        notebooks = [NOTEBOOKS / f"{name}.ipynb" for name in self.experiments]
        return [*sources("fml.study.report.build", *modules, *own), *map(os.path.relpath, [*_layout(), *notebooks])]

    def report_settings(self, unfinished: Mapping[str, list[str]] | None = None) -> str:
        """`unfinished` experiments, with the logs of their failed jobs, are named instead of shown."""
        datasets = list(dict.fromkeys(name for block in self.experiments.values() for name in block["datasets"]))
        shown = sorted(self.experiments, key=lambda name: self.config["families"].index(family_of(name)))
        return self.context_of(
            datasets,
            self.report_inputs(),
            experiments=[name for name in shown if name not in (unfinished or {})],
            datasets_used=datasets,
            unfinished=unfinished or {},
            command=self.command,
            tuned_on={name: block["tuned_on"] for name, block in self.experiments.items()},
            **{key: self.config[key] for key in ("scale", "sections", "not_run", "unsupplied")},
        )

    def _tunings(self, experiment: str, job: Job) -> list[tuple[str, str, str]]:
        """A data set of the job, the one whose trials choose its options, and the folder of some of those trials."""
        donors = self.experiments[experiment]["tuned_on"]
        return [
            (dataset, donor, self._folder(experiment, name))
            for name, other in self.jobs[experiment].items()
            if other.is_tuning and not job.is_tuning and {*other.methods} & {*job.methods}
            for dataset in job.datasets
            if (donor := donors.get(dataset, dataset)) in other.datasets
        ]

    def _folder(self, experiment: str, job: str) -> str:
        return str(self.folder / "runs" / experiment / job)


def _layout() -> list[Path]:
    """The templates, and the readable names, on which no result depends."""
    return [*sorted((WORKFLOW / "report").glob("*")), PACKAGE / "study" / "report" / "names.yaml"]


def _trials(block: Config, methods: list[str]) -> dict[str, list[dict[str, Any]]]:
    """Each method's options to try, in turn. A list of one value fixes that option."""
    trials = {}
    for method in (method for method in methods if block["tune"].get(method)):
        lists = block["tune"][method]
        count = min(max(map(len, lists.values())), block["trials"])
        trials[method] = [{name: values[k % len(values)] for name, values in lists.items()} for k in range(count)]
    return trials


def _jobs_of(block: Config, table: Mapping[str, Method]) -> dict[str, Job]:
    tuned = [method for method, trials in _trials(block, block["methods"]).items() if len(trials) > 1]
    donors = list(dict.fromkeys(block["tuned_on"].get(name, name) for name in block["datasets"]))
    jobs = _cut(block | {"datasets": donors}, tuned, [TUNING_SEED], "tuning") if tuned else {}
    jobs |= _cut(block, block["methods"], list(range(block["seeds"])), "")
    for name, job in jobs.items():
        serving = [each for each in job.methods if each not in table or any(map(table[each].serves, job.datasets))]
        jobs[name] = replace(job, methods=serving)
    return {name: job for name, job in jobs.items() if job.methods}


def _cut(block: Config, all_methods: list[str], all_seeds: list[int], prefix: str) -> dict[str, Job]:
    axes: dict[str, list[Any]] = {"dataset": block["datasets"], "method": all_methods, "seed": all_seeds}
    groups = [[[value] for value in values] if axis in block["job_per"] else [values] for axis, values in axes.items()]
    jobs = {}
    for datasets, methods, seeds in product(*groups):
        labels = {"dataset": datasets[0], "method": methods[0], "seed": "" if prefix else f"seed-{seeds[0]}"}
        name = "_".join(filter(None, [prefix, *(labels[axis] for axis in axes if axis in block["job_per"])]))
        if seeds := [seed for seed in seeds if prefix or seed < block["seeds_of"].get(datasets[0], block["seeds"])]:
            jobs[name or "all"] = Job(datasets, methods, seeds)
    return jobs
