"""Saving a model, and opening one of any format version."""

import os
from typing import Any

from fml.density.fitted import FittedTable
from fml.density.storage import version_1
from fml.density.storage.archive import Arrays, read_archive, write_archive
from fml.density.storage.records import pack, unpack
from fml.runtime import Device, resolve_device


def write_model(path: str | os.PathLike[str], parameters: dict[str, Any], table: FittedTable) -> None:
    arrays: Arrays = {}
    parts = {"parameters": parameters, "density": table.density, "ranking": table.ranking}
    write_archive(path, {name: pack(part, arrays) for name, part in parts.items()}, arrays)


def read_model(path: str | os.PathLike[str], device: Device) -> tuple[dict[str, Any], FittedTable]:
    version, description, arrays = read_archive(path)
    if version == 1:
        parameters, density, ranking = version_1.migrate(description, arrays)
    else:
        parameters, density, ranking = (
            unpack(description[key], arrays) for key in ("parameters", "density", "ranking")
        )
    density.proposal.ensemble.requires_grad_(False).to(resolve_device(device))
    return parameters, FittedTable(density, ranking)
