"""The study's configuration: defaults, then the scale, then the user's own, checked before any job runs."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from fml.data.registry import BUNDLED_TABLES, DATASET_FILES, OTHER_BUNDLED
from fml.names import require_known
from fml.study.engine.experiments import family_of, methods_of, offered_by
from fml.study.engine.notebooks import default_parameters
from fml.study.engine.paths import NOTEBOOKS, WORKFLOW

Config = dict[str, Any]
OWN_DATA = {"tables": "uci", "images": "vae", "corpora": "text"}
"""The config keys that name users' files, and the experiment that each joins."""
KNOWN_DATA = (*DATASET_FILES, *BUNDLED_TABLES, *OTHER_BUNDLED)
SET_BY_THE_WORKFLOW = ("dataset", "method", "seed", "device", "output", "checkpoints")
NAMES = ("datasets", "methods", "one_seed", "cpu_only", "partition", "gpu_partition")
WORDS = {"null": None, "none": None, "true": True, "false": False}


def load_config(overrides: Mapping[str, Any], root: Path = Path()) -> Config:
    """With `own_data` and `own_methods` added, and each experiment's block complete."""
    defaults = _read(root / WORKFLOW / "config.yaml")
    scales = {path.stem: path for path in sorted((root / WORKFLOW / "scales").glob("*.yaml"))}
    require_known("scale", scale := {**defaults, **overrides}["scale"], scales, "scale")
    config = _merged(_merged(defaults, _read(scales[scale])), overrides)
    config |= {key: _with_scalars(config[key]) for key in ("job", "experiments", "cluster")}
    notebooks = [path.stem for path in sorted((root / NOTEBOOKS).glob("*.ipynb"))]
    for key in ("experiments", "methods", "sections"):
        for name in config[key] if isinstance(config[key], dict) else []:
            require_known("notebook", name, notebooks, key)
    for error in Draft202012Validator(_read(root / WORKFLOW / "schemas" / "config.schema.yaml")).iter_errors(config):
        _raise_readable(error)
    known, wanted = list(dict.fromkeys(map(family_of, config["experiments"]))), config["families"]
    wanted = known if wanted == "all" else wanted.split(",") if isinstance(wanted, str) else wanted
    for family in wanted:
        require_known("family", family, known, "families")
    config["families"] = [family for family in known if family in wanted]
    config["not_run"] = [family for family in known if family not in wanted]
    blocks = config["experiments"].items()
    config["experiments"] = {name: _merged(config["job"], own) for name, own in blocks if family_of(name) in wanted}
    _add_own_data(config, root)
    _add_own_methods(config)
    for name, block in config["experiments"].items():
        _check_names(name, block, config)
        _check_parameters(f"experiments.{name}.parameters", block["parameters"], root / NOTEBOOKS / f"{name}.ipynb")
    return config


def own_entries(root: Path) -> Config:
    """`own_data` and `own_methods` from the defaults' file alone, whatever state its experiments are in."""
    config: Config = _read(root / WORKFLOW / "config.yaml") | {"experiments": {}}
    _add_own_data(config, root)
    _add_own_methods(config)
    return config


def _add_own_data(config: Config, root: Path) -> None:
    """Users' files join their family's data sets. CelebA, which only a user can fetch, leaves if none names it."""
    own = config["own_data"] = {}
    for kind, experiment in OWN_DATA.items():
        for name, entry in config[kind].items():
            entry = {"path": entry} if isinstance(entry, str) else entry
            if name in (*KNOWN_DATA, *own):
                raise ValueError(f"{kind}.{name}: that name belongs to one of the study's data sets. Choose another.")
            if not (root / (path := Path(entry["path"]).expanduser())).exists():
                raise ValueError(f"{kind}.{name}: there is no file {path}.")
            own[name] = entry | {"path": str(path)}
        _join(config, experiment, "datasets", config[kind])
    lacking = [block for block in config["experiments"].values() if "celeba" in {*block["datasets"]} - {*own}]
    config["unsupplied"] = ["celeba"] * bool(lacking)
    for block in lacking:
        block["datasets"] = [name for name in block["datasets"] if name != "celeba"]
        if not block["datasets"]:
            raise ValueError("CelebA is the only data set, but was not supplied. Set images: {celeba: PATH}.")


def _add_own_methods(config: Config) -> None:
    own = config["own_methods"] = {
        experiment: {name: {"description": f"your `{text}`", "function": text} for name, text in entries.items()}
        for experiment, entries in config["methods"].items()
    }
    for name, make in config["estimators"].items():
        entry = {"description": f"your `{make}`", "function": ".uci.peers:own_estimator", "options": {"make": make}}
        own.setdefault("uci", {})[name] = entry
    for experiment, entries in own.items():
        for name in entries.keys() & (offered_by(experiment).methods or {}).keys():
            raise ValueError(f"{experiment} already has a method named {name!r}. Give yours another name.")
        _join(config, experiment, "methods", entries)


def _join(config: Config, experiment: str, key: str, names: Mapping[str, Any]) -> None:
    if block := config["experiments"].get(experiment):
        block[key] = list(dict.fromkeys([*block[key], *names]))


def _check_names(experiment: str, block: Config, config: Config) -> None:
    where, offered = f"experiments.{experiment}", offered_by(experiment)
    for key in (key for key in ("datasets", "methods") if not block[key]):
        raise ValueError(f"{where}.{key}: name at least one.")
    if offered.datasets is not None:
        datasets = [*offered.datasets, *config.get(offered.own_data or "", ())]
        for key, names in {"datasets": block["datasets"], "tuned_on": chain(*block["tuned_on"].items())}.items():
            for name in names:
                require_known("data set", name, datasets, f"{where}.{key}")
    if offered.methods is not None:
        known = methods_of(experiment, config["own_methods"].get(experiment, {}))
        for key in ("methods", "tune"):
            for name in block[key]:
                require_known("method", name, known, f"{where}.{key}")
    block["seeds_of"] = block["seeds_of"] | dict.fromkeys(block["one_seed"], 1)
    if {*block["seeds_of"]} & {*block["datasets"]} and "dataset" not in block["job_per"]:
        raise ValueError(f"{where}: seeds_of and one_seed need `dataset` in job_per.")
    counts = {len(values) for name in block["methods"] for values in block["tune"].get(name, {}).values()}
    if len(counts - {1}) > 1:
        raise ValueError(f"{where}.tune: every tuned method gets the same number of trials, but these have {counts}.")


def _check_parameters(where: str, parameters: Config, notebook: Path) -> None:
    defaults = {name: value for name, value in default_parameters(notebook).items() if name not in SET_BY_THE_WORKFLOW}
    for name, value in parameters.items():
        require_known("notebook parameter", name, defaults, where)
        if isinstance(defaults[name], int | float) and not isinstance(value, int | float | None):
            raise ValueError(f"{where}.{name}: {value!r} is not a number.")


def _raise_readable(error: ValidationError) -> None:
    where = ".".join(map(str, error.absolute_path)) or "config"
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        assert isinstance(error.instance, dict)
        for key in error.instance:
            require_known("key", key, error.schema["properties"], where)
    raise ValueError(f"{where}: {error.message}.")


def _read(path: Path) -> Config:
    return yaml.load(path.read_text("utf-8"), yaml.CSafeLoader) or {}


def _merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, Mapping):
            value = _merged(base[key] if isinstance(base.get(key), Mapping) else {}, value)
        merged[key] = value
    return merged


def _with_scalars(value: Any) -> Any:
    """Snakemake's --config leaves every value inside braces as text, and YAML takes 1e-3 for text."""
    if isinstance(value, dict):
        return {key: item if key in NAMES else _with_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_scalars(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        return int(number) if (number := float(value)).is_integer() else number
    return WORDS.get(value.lower(), value) if isinstance(value, str) else value
