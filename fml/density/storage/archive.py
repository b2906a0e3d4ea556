"""One safetensors archive, whose metadata holds a format version, a JSON description and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fml.files import atomic_path

FORMAT = "fenchel-minimax density"
VERSION = 2
"""Raise it, and migrate older files, on any change to what the stored numbers mean."""

Arrays = dict[str, np.ndarray]


class Archive(NamedTuple):
    version: int
    description: Any
    arrays: Arrays


def write_archive(path: str | os.PathLike[str], description: Any, arrays: Arrays) -> None:
    text = json.dumps(description, allow_nan=False)
    metadata = {"format": FORMAT, "version": str(VERSION), "description": text, "sha256": _digest(text, arrays)}
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(arrays, metadata))


def read_archive(path: str | os.PathLike[str]) -> Archive:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    damaged = f"{path} is damaged, or is not a fenchel-minimax model. Restore it, or fit the model again."
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT or not metadata.get("version", "").isdecimal():
                raise ValueError(damaged)
            # Copied, so that the model does not stay mapped to a file that may be overwritten.
            arrays = {name: file.get_tensor(name).copy() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(damaged) from error
    if int(metadata["version"]) > VERSION:
        raise ValueError(
            f"{path} has format version {metadata['version']}, which is newer than this fenchel-minimax "
            f"reads (up to {VERSION}). Upgrade fenchel-minimax."
        )
    if metadata.get("sha256") != _digest(metadata.get("description", ""), arrays):
        raise ValueError(damaged)
    return Archive(int(metadata["version"]), json.loads(metadata["description"]), arrays)


def _digest(description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{list(array.shape)}torch.{array.dtype}".encode() + array.tobytes())
    return digest.hexdigest()
