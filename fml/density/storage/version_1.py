"""Migrating format version 1, which knew complete tables of numbers alone, and modelled them all as continuous."""

import math
from typing import Any

import numpy as np
import torch

from fml.density.arrays import Floats
from fml.density.bounds import UNBOUNDED
from fml.density.correction.bounded import Correction, Product
from fml.density.grids import Grid
from fml.density.kinds.base import Column, Name
from fml.density.kinds.numbers import Constant, Dequantised
from fml.density.model import EXACT, Density
from fml.density.outliers.ranking import ByDensity
from fml.density.proposal.batch import Wiring
from fml.density.proposal.blend import Proposal
from fml.density.proposal.ensemble import Ensemble, Layer
from fml.density.proposal.gaussians import GaussianMixture
from fml.density.proposal.mixture import MixtureMember
from fml.density.relations.base import Fixed, Free, Relation
from fml.density.schema import Schema
from fml.density.storage.archive import Arrays
from fml.density.variables.body import Body
from fml.density.variables.piecewise import PiecewiseLinear
from fml.density.variables.variable import Variable
from fml.density.variables.warp import Warp
from fml.energy.weights import LogPartition

SPIKE_WIDTH = 4e-3  # In coordinates: a shared value was spread over this.
LOG_ESCAPE = math.log(1e-6)
WARP = ("centre", "scale", "mean", "deviation", "fence_low", "fence_high")


def migrate(description: Any, arrays: Arrays) -> tuple[dict[str, Any], Density, ByDensity]:
    """Its modelled columns are in an order of their own, with the given ones first. The variables keep that order."""
    layout, stored = description["layout"], description["columns"]
    constants, names = dict(layout["constants"]), layout["names"]
    order = [j for j in dict.fromkeys([*layout["given"], *range(len(names))]) if j not in constants]
    dtypes = ["int64" if integer else "float64" for integer in layout["integer"]]
    columns: dict[int, Column] = {j: Constant(names[j], dtypes[j], Grid(0.0, value)) for j, value in constants.items()}
    variables = []
    for j, column, scores in zip(order, stored, _maps(arrays, "marginals"), strict=True):
        warp, empty = Warp(*(column[key] for key in WARP)), np.empty(0)
        columns[j], body = _column(names[j], dtypes[j], column, warp), Body(Grid(), UNBOUNDED, warp, scores)
        variables.append(
            Variable(j in layout["given"], Grid(), empty, empty.astype(np.int64), empty, np.ones(1), 0, body)
        )
    relations: list[Relation] = [Free((j,), ()) for j in order]
    relations += [Fixed((j,), (), value) for j, value in constants.items()]
    schema = Schema([columns[j] for j in range(len(names))], layout["named"], layout["given"], relations)
    gaussians = (torch.from_numpy(arrays[f"mixture.gaussians.{key}"]) for key in ("log_weights", "means", "whitening"))
    mixture = MixtureMember(_maps(arrays, "mixture.view"), GaussianMixture(*gaussians))
    proposal = Proposal(_ensemble(Wiring(variables), arrays), mixture, arrays["log_shares"][:, 0].astype(float))
    correction, log_partition = _correction(arrays), description["log_partition"]
    log_partition = LogPartition(**log_partition) if log_partition else None if correction else EXACT
    density = Density(schema, proposal, correction, LOG_ESCAPE, log_partition)
    return description["parameters"], density, ByDensity(arrays["calibration"])


def _column(name: Name, dtype: str, column: Any, warp: Warp) -> Dequantised:
    atoms = np.array(column["atoms"], float)
    spikes = np.stack([atoms, *(warp.inverse(warp(atoms) + side * SPIKE_WIDTH / 2) for side in (-1, 1))])
    low, high = (
        default if column[key] is None else column[key]
        for key, default in zip(("floor", "ceiling"), UNBOUNDED, strict=True)
    )
    return Dequantised(name, dtype, Grid(), Grid(column["step"], column["origin"]), spikes, (low, high))


def _maps(arrays: Arrays, prefix: str) -> list[PiecewiseLinear]:
    """Each piece was stored as its start and its slope, and the rows were padded with infinity."""
    maps = []
    for row in zip(*(arrays[f"{prefix}.{key}"].astype(float) for key in ("knots", "levels", "slopes")), strict=True):
        knots, levels, slopes = (part[np.isfinite(row[0])] for part in row)
        # A fitted row often lies on a knot. Whatever rounded to the knot belonged to the piece below.
        knots = (knots + np.nextafter(knots.astype(np.float32), np.float32(np.inf))) / 2
        # The levels are rebuilt, because in single precision their differences would not give those slopes.
        knots, middle = np.r_[knots, knots[-1] + 1], np.abs(levels).argmin()
        rises = np.r_[0, (slopes * np.diff(knots)).cumsum()]
        maps.append(PiecewiseLinear(knots, levels[middle] + rises - rises[middle]))
    return maps


def _ensemble(wiring: Wiring, arrays: Arrays) -> Ensemble:
    """Each member's networks, inputs and whitening were stored in that member's order."""
    ranks = torch.from_numpy(arrays["ensemble.order"]).argsort(1)
    members, given = len(ranks), wiring.given_bodies

    def by_variable(name: str) -> torch.Tensor:
        stored = torch.from_numpy(arrays[f"ensemble.{name}"])
        stored = stored.reshape(members, -1, *stored.shape[-2:])
        return torch.stack([own[rank[given:] - given] for own, rank in zip(stored, ranks, strict=True)])

    inputs = torch.cat([ranks, ranks + ranks.shape[1]], 1)
    first = torch.stack([own[..., index] for own, index in zip(by_variable("input_weight"), inputs, strict=True)])
    layers = [Layer(first, by_variable("input_bias"))]
    layers += [Layer(by_variable(f"{name}_weight"), by_variable(f"{name}_bias")) for name in ("middle", "output")]
    stored = torch.from_numpy(arrays["ensemble.whitening"])
    whitening = torch.stack([own[:, rank][:, :, rank] for own, rank in zip(stored, ranks, strict=True)])
    return Ensemble(wiring, ranks, whitening, torch.zeros_like(whitening[..., :1]), layers)


def _correction(arrays: Arrays) -> Correction | None:
    if "correction.centre" not in arrays:
        return None
    parts: list[Floats] = [
        arrays[f"correction.{key}"][:, 0].astype(float) for key in ("centre", "spread", "coefficients")
    ]
    return Correction(Product(parts[0], parts[1], parts[2], float(arrays["correction.intercept"])), [])
