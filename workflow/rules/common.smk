import json
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

# A checkout's own library comes first, so that the code which is edited is the code which runs.
sys.path.insert(0, workflow.basedir)

from fml.data.registry import BUNDLED_TABLES, DATASET_FILES, LABELLED_IMAGES, SOURCES
from fml.study.config import load_config
from fml.study.hosts import require_usable_python
from fml.study.jobs import Study
from fml.study.paths import LOGS, NOTEBOOKS, PREPARED, RAW, REPORTS, WORKFLOW
from fml.study.recovery import release_dead_locks, report_what_finished
from fml.study.sources import module_sources

study = Study(load_config(config))
presence = release_dead_locks() if workflow.is_main_process else None

USING_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = "python" if USING_CONDA else sys.executable
ENVIRONMENT = Path(workflow.basedir, "envs", "study.yaml")
IMAGES = study.config["images"]


wildcard_constraints:
    dataset=r"[^/]+",
    job=r"[^/]+",
    seed=r"\d+",
    components=r"\d+",


def own_or_raw(own, dataset):
    """The user's path for a data set, or else the files to download for it."""
    return own[dataset]["path"] if dataset in own else [RAW / name for name in DATASET_FILES.get(dataset, ())]


def growing(amount):
    """A resource of which each retry asks for more."""
    return lambda wildcards, attempt: attempt * amount


def raw_files(wildcards):
    return [RAW / name for dataset in study.job(wildcards).datasets for name in DATASET_FILES.get(dataset, ())]


def image_sets(wildcards):
    return expand(rules.image_set.output, dataset=study.job(wildcards).datasets)


def classifiers(wildcards):
    labelled = [name for name in study.job(wildcards).datasets if name in LABELLED_IMAGES]
    return expand(rules.image_classifier.output, dataset=labelled)


def environment_of(experiment):
    inception = study.experiments.get(experiment, {}).get("parameters", {}).get("inception")
    return ENVIRONMENT.with_name("inception.yaml") if inception else ENVIRONMENT


def report_sources():
    """The layout, each family's section, and the notebooks whose first cells state the questions."""
    sections = [f"fml.study.{family}.section" for family in study.config["families"]]
    notebooks = [NOTEBOOKS / f"{name}.ipynb" for name in study.experiments]
    return [
        *module_sources("fml.study.report.build", *sections),
        *sorted((WORKFLOW / "report").glob("*.html")),
        *notebooks,
    ]
