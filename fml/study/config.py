"""The study's configuration: defaults, then the scale, then the user's own, checked before any job runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from fml.data.registry import BUNDLED_TABLES, DATASET_FILES, OTHER_BUNDLED
from fml.study.names import ConfigError, require_known
from fml.study.paths import NOTEBOOKS, WORKFLOW
from fml.study.sources import notebook_defaults

Config = dict[str, Any]
OWN_DATA = {"tables": "uci", "images": "vae", "corpora": "text"}
"""The config keys that name users' files, and the experiment that each joins."""
SET_BY_THE_WORKFLOW = ("dataset", "method", "seed", "device", "output", "checkpoints")


def load_config(overrides: Mapping[str, Any], root: Path = Path()) -> Config:
    defaults = _read(root / WORKFLOW / "config.yaml")
    overrides = _merged({}, overrides)
    if "experiments" in overrides:
        overrides["experiments"] = _with_numbers(overrides["experiments"])
    scale = (defaults | overrides)["scale"]
    scales = {path.stem: path for path in sorted((root / WORKFLOW / "scales").glob("*.yaml"))}
    require_known("scale", "scale", scale, scales)
    config = _merged(_merged(defaults, _read(scales[scale])), overrides)
    if isinstance(config["experiments"], dict):
        for name in config["experiments"]:
            notebooks = [path.stem for path in (root / NOTEBOOKS).glob("*.ipynb")]
            require_known("experiments", "notebook", name, notebooks)
    validator = Draft202012Validator(_read(root / WORKFLOW / "schemas" / "config.schema.yaml"))
    for error in validator.iter_errors(config):
        _raise_readable(error)
    known_families = list(dict.fromkeys(map(family_of, config["experiments"])))
    families = config["families"]
    families = known_families if families == "all" else families.split(",") if isinstance(families, str) else families
    for family in families:
        require_known("families", "family", family, known_families)
    config["families"] = [family for family in known_families if family in families]
    config["experiments"] = {
        name: _checked_experiment(name, _merged(config["job"], block), root)
        for name, block in config["experiments"].items()
        if family_of(name) in families
    }
    _add_own_data(config, root)
    for name, block in config["experiments"].items():
        if not block["datasets"]:
            raise ConfigError(f"experiments.{name}.datasets: name at least one data set.")
    return config


def family_of(experiment: str) -> str:
    return experiment.partition("-")[0]


def _checked_experiment(name: str, block: Config, root: Path) -> Config:
    settable = [key for key in notebook_defaults(root / NOTEBOOKS / f"{name}.ipynb") if key not in SET_BY_THE_WORKFLOW]
    for key in block["parameters"]:
        require_known(f"experiments.{name}.parameters", "notebook parameter", key, settable)
    if block["one_seed"] and "dataset" not in block["job_per"]:
        raise ConfigError(f"experiments.{name}.one_seed: it needs `dataset` in job_per.")
    return block


def _add_own_data(config: Config, root: Path) -> None:
    """Users' files join their family's data sets. CelebA, which only a user can fetch, leaves if none names it."""
    taken = {*DATASET_FILES, *BUNDLED_TABLES, *OTHER_BUNDLED}
    for kind, experiment in OWN_DATA.items():
        for name, entry in config[kind].items():
            entry = {"path": entry} if isinstance(entry, str) else entry
            path = Path(entry["path"]).expanduser()
            if name in taken:
                raise ConfigError(f"{kind}.{name}: that name belongs to one of the study's data sets. Choose another.")
            if not (root / path).exists():
                raise ConfigError(f"{kind}.{name}: there is no file {path}.")
            taken.add(name)
            config[kind][name] = entry | {"path": str(path)}
            if (
                experiment in config["experiments"]
                and name not in (block := config["experiments"][experiment])["datasets"]
            ):
                block["datasets"] = [*block["datasets"], name]
    config["unsupplied"] = []
    for block in config["experiments"].values():
        if "celeba" in block["datasets"] and "celeba" not in config["images"] and len(block["datasets"]) > 1:
            block["datasets"], config["unsupplied"] = (
                [name for name in block["datasets"] if name != "celeba"],
                ["celeba"],
            )
        elif block["datasets"] == ["celeba"] and "celeba" not in config["images"]:
            raise ConfigError("CelebA is the only data set, but was not supplied. Set images: {celeba: PATH}.")


def _raise_readable(error: ValidationError) -> None:
    where = ".".join(map(str, error.absolute_path)) or "config"
    if error.validator == "additionalProperties" and isinstance(error.schema, dict):
        assert isinstance(error.instance, dict)
        for key in error.instance:
            require_known(where, "key", key, error.schema["properties"])
    raise ConfigError(f"{where}: {error.message}.")


def _read(path: Path) -> Config:
    return yaml.load(path.read_text("utf-8"), yaml.CSafeLoader) or {}


def _merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, Mapping):
            value = _merged(base[key] if isinstance(base.get(key), Mapping) else {}, value)
        merged[key] = value
    return merged


def _with_numbers(value: Any) -> Any:
    """Snakemake's --config leaves every value inside braces as text."""
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if isinstance(value, str) and isinstance(scalar := yaml.safe_load(value), int | float):
        return scalar
    return value
