"""Which cells make a row odd: how far out each one lies in its column's distribution given the rest of the row."""

import math

import numpy as np
from scipy.special import log_ndtr, ndtri

from fml.density.arrays import Floats
from fml.density.model import Density
from fml.density.outliers.novelty import novel_cells
from fml.density.questions.answers import weighted_quantiles
from fml.density.questions.inference import infer
from fml.density.questions.query import Query
from fml.density.relations.base import Derived
from fml.density.relations.one_hot import OneHot
from fml.proposals.base import chunks

WORTH, MARGINAL_DRAWS = 24, 1000
RESOLVED = 0.025  # Beyond this quantile the draws are too few to count, and a normal tail continues them.


def surprises(density: Density, values: Floats) -> Floats:
    """Minus the log of each cell's tail probability, (columns, n). An empty, given or unmodelled cell has 0.

    It is the larger of the surprise given the rest and that on its own, since cells that are odd together explain
    each other away.
    """
    schema, found, novel = density.schema, np.zeros(values.shape), novel_cells(density, values)
    # What follows from a cell would give it away, and a cell that cannot be is no evidence of the others.
    evidence = Query.about(density, values, np.zeros(values.shape, bool)).known & ~novel
    evidence[schema.given] = True
    for j in (j for j in range(len(values)) if j not in schema.given + schema.unmodelled):
        rows, known = np.flatnonzero(~np.isnan(values[j]) & ~novel[j]), evidence.copy()
        known[_tied_to(density, j)] = False
        wanted = np.broadcast_to((np.arange(len(values)) == j)[:, None], values.shape)
        is_ordered = schema.columns[j].grid is not None
        for particles in infer(density, Query(values, known, wanted).take(rows), WORTH, strict=False):
            owners, cells = rows[particles.owners], np.nan_to_num(particles.values[j])
            tail = _of_numbers if is_ordered and not particles.exact else _of_levels
            found[j, owners] = tail(cells, particles.weights, values[j, owners])
    if not schema.given:
        draws = schema.restore(density.propose(density.empty_contexts(MARGINAL_DRAWS), np.random.default_rng(0)))
        for j in (j for j in range(len(values)) if j not in schema.unmodelled):
            rows = np.flatnonzero(~np.isnan(values[j]))
            alone = _marginal(draws[j], values[j, rows], schema.columns[j].grid is not None)
            found[j, rows] = np.fmax(found[j, rows], alone)
    return np.where(novel, -density.log_escape, np.nan_to_num(found).clip(0)) + 0.0


def _marginal(draws: Floats, own: Floats, is_ordered: bool) -> Floats:
    draws, (distinct, inverse) = draws[~np.isnan(draws)], np.unique(own, return_inverse=True)
    found = np.zeros(len(distinct))
    for part in chunks(len(distinct), 1024) if len(draws) else []:
        cells = np.broadcast_to(np.sort(draws), (len(distinct[part]), len(draws)))
        found[part] = (_of_numbers if is_ordered else _of_levels)(
            cells, np.full(cells.shape, 1 / len(draws)), distinct[part]
        )
    return found[inverse]


def _tied_to(density: Density, column: int) -> list[int]:
    """The column, those that it determines, and the rest of its one-hot code."""
    tied = [column]
    for relation in density.schema.relations:
        sources = relation.targets if isinstance(relation, OneHot) else relation.sources
        if isinstance(relation, Derived | OneHot) and {*sources} & {*tied}:
            tied += relation.targets
    return tied


def _of_levels(cells: Floats, weights: Floats, own: Floats) -> Floats:
    """The probability of the levels that are no likelier than the row's own."""
    order = cells.argsort(1)
    cells, weights = np.take_along_axis(cells, order, 1), np.take_along_axis(weights, order, 1)
    runs = (np.diff(cells, axis=1, prepend=np.inf) != 0).ravel().cumsum() - 1
    totals = np.bincount(runs, weights.ravel())[runs].reshape(cells.shape)
    likelihood = (weights * np.isclose(cells, own[:, None], rtol=1e-9)).sum(1, keepdims=True)
    return -np.log((weights * (totals <= likelihood * (1 + 1e-9))).sum(1).clip(1e-3 / cells.shape[1] ** 2))


def _of_numbers(cells: Floats, weights: Floats, own: Floats) -> Floats:
    """Twice the smaller tail, which includes the row's own value."""
    below, above = ((weights * side).sum(1) for side in (cells <= own[:, None], cells >= own[:, None]))
    low, middle, high = weighted_quantiles(cells, weights, np.array([RESOLVED, 0.5, 1 - RESOLVED])).T
    spread = np.where(own < middle, middle - low, high - middle) / ndtri(1 - RESOLVED)
    spread = np.where(spread > 0, spread, np.where(weights > 0, np.abs(cells - middle[:, None]), 0).max(1) / 3)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        # The logarithm keeps a normal's tail for three deviations, and a heavier one after.
        distances = 10 * np.arcsinh(np.abs(own - middle) / spread.clip(1e-12 * np.abs(middle) + 1e-300) / 10)
    counted = np.minimum(below, above)
    tails = np.where(
        counted > RESOLVED, np.log(counted.clip(1e-300)), log_ndtr(-distances).clip(max=math.log(RESOLVED))
    )
    return -math.log(2) - tails
