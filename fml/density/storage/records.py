"""Format version 2: a tree of the records that are listed here, with its arrays kept apart."""

import datetime
import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import torch

from fml.density.correction.bounded import Correction, Product
from fml.density.grids import Grid
from fml.density.kinds.categories import Category
from fml.density.kinds.identifiers import Identifier
from fml.density.kinds.numbers import Constant, Dequantised, Number
from fml.density.kinds.times import Date, Duration
from fml.density.model import Density
from fml.density.outliers.ranking import ByDensity, Combined, Neighbourhood, Tail
from fml.density.outliers.space import Space
from fml.density.proposal.batch import Wiring
from fml.density.proposal.blend import Proposal
from fml.density.proposal.ensemble import Ensemble, Layer
from fml.density.proposal.gaussians import GaussianMixture
from fml.density.proposal.mixture import MixtureMember
from fml.density.relations.base import Fixed, Free
from fml.density.relations.calendar import Calendar
from fml.density.relations.linear import Linear
from fml.density.relations.lookup import Curve, Lookup
from fml.density.relations.one_hot import OneHot
from fml.density.relations.order import Offset, Order, Within
from fml.density.schema import Schema
from fml.density.storage.archive import Arrays
from fml.density.variables.body import Body
from fml.density.variables.piecewise import PiecewiseLinear
from fml.density.variables.variable import Variable
from fml.density.variables.warp import Warp
from fml.energy.weights import LogPartition

COLUMN, RELATION = "name dtype grid", "targets sources"
RECORDS: dict[str, tuple[type, str]] = {
    "density": (Density, "schema proposal correction log_escape log_partition"),
    "log_partition": (LogPartition, "value lower upper effective_sample_size samples method"),
    "schema": (Schema, "columns named given relations"),
    "grid": (Grid, "step origin holds_all"),
    "number": (Number, COLUMN),
    "constant": (Constant, COLUMN),
    "dequantised": (Dequantised, f"{COLUMN} sample_grid spikes clip"),
    "category": (Category, f"{COLUMN} levels ordered"),
    "date": (Date, f"{COLUMN} form zone day_first"),
    "duration": (Duration, COLUMN),
    "identifier": (Identifier, f"{COLUMN} is_prose first"),
    "free": (Free, RELATION),
    "fixed": (Fixed, f"{RELATION} value"),
    "calendar": (Calendar, f"{RELATION} unit"),
    "one_hot": (OneHot, RELATION),
    "lookup": (Lookup, f"{RELATION} column cuts entries when_missing ordered tolerance"),
    "curve": (Curve, f"{RELATION} column knots levels"),
    "linear": (Linear, f"{RELATION} column coefficients intercept in_logs grid tolerance"),
    "offset": (Offset, f"{RELATION} signs grid column_grid"),
    "order": (Order, f"{RELATION} strict"),
    "within": (Within, f"{RELATION} bounds grid"),
    "proposal": (Proposal, "ensemble mixture log_shares"),
    "ensemble": (Ensemble, "wiring ranks whitening offsets layers"),
    "layer": (Layer, "weight bias"),
    "wiring": (Wiring, "variables"),
    "variable": (Variable, "given grid atoms atom_states atom_log_shares state_shares tolerance body cycles"),
    "body": (Body, "grid bounds warp scores"),
    "warp": (Warp, "centre scale mean deviation fence_low fence_high"),
    "piecewise_linear": (PiecewiseLinear, "knots levels"),
    "mixture": (MixtureMember, "views gaussians"),
    "gaussians": (GaussianMixture, "log_weights means whitening"),
    "correction": (Correction, "product trees"),
    "product": (Product, "centres spreads coefficients intercept"),
    "by_density": (ByDensity, "calibration"),
    "combined": (Combined, "neighbourhood by_distance by_density novelty"),
    "neighbourhood": (Neighbourhood, "space references count skipped"),
    "space": (Space, "chosen centres scales matrix"),
    "tail": (Tail, "scores surprises scale exceedances"),
    "interval": (pd.Interval, "left right closed"),
}
"""Each record's tag, its class, and the keys under which its constructor's arguments are stored, in their order."""
TAGS = {kind: tag for tag, (kind, _) in RECORDS.items()}
SCALARS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "timestamp": pd.Timestamp,
    "timedelta": pd.Timedelta,
    "day": datetime.date.fromisoformat,
}
LONG_TEXT = 10_000  # Such as the trees, which go among the arrays.


def pack(item: Any, arrays: Arrays) -> Any:
    """JSON in which each object is a {tag: content} pair. Arrays are added to `arrays`, and referred to by name."""

    def stored(array: np.ndarray) -> str:
        arrays[name := f"{len(arrays):05}"] = np.ascontiguousarray(array)
        return name

    if tag := TAGS.get(type(item)):
        keys = RECORDS[tag][1].split()
        names = [field.name for field in fields(item)] if hasattr(item, "__dataclass_fields__") else keys
        return {tag: {key: pack(getattr(item, name), arrays) for key, name in zip(keys, names, strict=True)}}
    match item:
        case torch.Tensor():
            return {"tensor": stored(item.detach().cpu().numpy())}
        case np.ndarray():
            return {"array": stored(item)}
        case np.generic():
            return pack(item.item(), arrays)
        case str() if len(item) > LONG_TEXT:
            return {"text": stored(np.frombuffer(item.encode(), np.uint8))}
        case float() if not math.isfinite(item):
            return {"float": str(item)}
        case datetime.date():
            return {"timestamp" if isinstance(item, datetime.datetime) else "day": item.isoformat()}
        case datetime.timedelta():
            return {"timedelta": pd.Timedelta(item).isoformat()}
        case tuple():
            return {"tuple": pack(list(item), arrays)}
        case dict():
            return {"mapping": pack([list(pair) for pair in item.items()], arrays)}
        case list():
            return [pack(each, arrays) for each in item]
    return item


def unpack(item: Any, arrays: Arrays) -> Any:
    if isinstance(item, list):
        return [unpack(each, arrays) for each in item]
    if not isinstance(item, dict):
        return item
    ((tag, content),) = item.items()
    match tag:
        case "tensor":
            return torch.from_numpy(arrays[content])
        case "array":
            return arrays[content]
        case "text":
            return arrays[content].tobytes().decode()
        case "tuple":
            return tuple(unpack(content, arrays))
        case "mapping":
            return dict(unpack(content, arrays))
    if tag in SCALARS:
        return SCALARS[tag](content)
    kind, keys = RECORDS[tag]
    return kind(*(unpack(content[key], arrays) for key in keys.split()))
