"""The model file: one safetensors archive whose metadata is JSON. Opening it runs no code."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from fml.density.autoregressive import AutoregressiveEnsemble
from fml.density.columns import Column
from fml.density.correction import Correction
from fml.density.fitted import FittedDensity
from fml.density.layout import Layout
from fml.density.mixture import GaussianMixture, MixtureMember
from fml.density.model import DensityModel
from fml.density.piecewise import PiecewiseLinear
from fml.energy.weights import LogPartition
from fml.files import atomic_path

FORMAT = "fenchel-minimax density"
VERSION = 1
"""Raise it, and migrate older files in `read_model`, on any change to what the stored numbers mean."""


def write_model(
    path: str | os.PathLike[str], parameters: dict[str, Any], layout: Layout, density: FittedDensity
) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in density.model.state_dict().items()}
    tensors["calibration"] = torch.tensor(density.calibration)
    description = json.dumps(
        {
            "parameters": parameters,
            "layout": asdict(layout),
            "columns": [asdict(column) for column in density.columns],
            "log_partition": density.log_partition and asdict(density.log_partition),
        },
        default=lambda value: value.tolist(),  # NumPy scalars and arrays among the parameters
    )
    metadata = {"format": FORMAT, "version": str(VERSION), "description": description}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, metadata | {"sha256": _digest(description, tensors)}))


def read_model(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Layout, FittedDensity]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    damaged = f"{path} is damaged, or is not a fenchel-minimax model. Restore it, or fit the model again."
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            # Copied, so that the model does not stay mapped to a file that may be overwritten.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(damaged) from error
    if metadata.get("format") != FORMAT or not metadata.get("version", "").isdecimal():
        raise ValueError(damaged)
    if int(metadata["version"]) > VERSION:
        raise ValueError(
            f"{path} has format version {metadata['version']}, which is newer than this fenchel-minimax "
            f"reads (up to {VERSION}). Upgrade fenchel-minimax."
        )
    if metadata.get("sha256") != _digest(metadata.get("description", ""), tensors):
        raise ValueError(damaged)

    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    description = json.loads(metadata["description"])
    model = DensityModel(
        PiecewiseLinear(**part("marginals.")),
        AutoregressiveEnsemble(**part("ensemble.")),
        MixtureMember(PiecewiseLinear(**part("mixture.view.")), GaussianMixture(**part("mixture.gaussians."))),
        tensors["log_shares"],
        Correction(**part("correction.")) if part("correction.") else None,
    ).requires_grad_(False)
    density = FittedDensity(
        [Column(**column) for column in description["columns"]],
        model,
        description["log_partition"] and LogPartition(**description["log_partition"]),
        tensors["calibration"].numpy(),
    )
    return description["parameters"], Layout(**description["layout"]), density


def _digest(description: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{list(tensor.shape)}{tensor.dtype}".encode() + tensor.numpy().tobytes())
    return digest.hexdigest()
