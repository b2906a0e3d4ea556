"""Marginals, quantiles and probabilities, as values."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from fml.density.arrays import Floats, Indices, summed
from fml.density.model import Density
from fml.density.questions.inference import infer
from fml.density.questions.query import Query
from fml.density.relations.base import Derived

PRECISE, USUAL = 128, 64
"""What a row's draws must be worth, for probabilities and for quantiles."""
MIN_LEVEL = 0.001


def log_marginals(density: Density, values: Floats, columns: list[int]) -> Floats:
    schema, known = density.schema, np.zeros(values.shape, bool)
    known[columns + schema.given] = True
    scores = np.empty(values.shape[1])
    for particles in infer(density, Query(values, known, np.zeros_like(known)), PRECISE):
        scores[particles.owners] = logsumexp(particles.log_weights, 1)
    # A column that the other chosen ones determine adds nothing, as in a whole row's score.
    implied = {each.column for each in schema.relations if isinstance(each, Derived) and {*each.sources} <= {*columns}}
    for j in {*columns} - {*schema.given} - implied:
        scores -= schema.columns[j].log_unit * ~np.isnan(values[j])
    return scores - density.log_partitions(density.contexts(values))


def posteriors(density: Density, values: Floats, column: int, worth: int) -> Iterator[tuple[Indices, Floats, Floats]]:
    """Rows, with weighted values of one column given their other cells."""
    wanted = np.zeros(values.shape, bool)
    wanted[column] = True
    for particles in infer(density, Query.about(density, values, wanted), worth):
        yield particles.owners, np.nan_to_num(particles.values[column]), particles.weights


def quantiles(density: Density, values: Floats, column: int, levels: Floats) -> Floats:
    if levels.ndim != 1 or not (tail := np.minimum(levels, 1 - levels).min(initial=0.5)) >= MIN_LEVEL * (1 - 1e-9):
        raise ValueError(f"levels must lie between {MIN_LEVEL} and {1 - MIN_LEVEL}; got {levels.tolist()}.")
    found = np.empty((values.shape[1], len(levels)))
    for owners, cells, weights in posteriors(density, values, column, max(USUAL, round(3 / tail))):
        found[owners] = weighted_quantiles(cells, weights, levels)
    return found


def probabilities(density: Density, values: Floats, column: int) -> tuple[Floats, Floats]:
    """The column's possible values, and each row's probability of each."""
    own, parts = density.schema.columns[column], []
    for owners, cells, weights in posteriors(density, values, column, PRECISE):
        kept = weights > 0
        parts.append((owners[kept.nonzero()[0]], cells[kept], weights[kept]))
    owners, cells, weights = map(np.concatenate, zip(*parts, strict=True))
    _, first, index = np.unique(own.as_recorded(cells), return_index=True, return_inverse=True)
    table = summed(owners * len(first) + index, weights, values.shape[1] * len(first))
    return cells[first], table.reshape(-1, len(first))


def weighted_quantiles(cells: Floats, weights: Floats, levels: Floats) -> Floats:
    order = cells.argsort(1)
    chosen = at_marks(np.take_along_axis(weights, order, 1), np.broadcast_to(levels, (len(cells), len(levels))))
    return np.take_along_axis(cells, np.take_along_axis(order, chosen, 1), 1)


def at_marks(weights: Floats, marks: Floats) -> Indices:
    """For each row, the draws at which its cumulative weight passes each of its marks."""
    rows, ends = np.arange(len(weights))[:, None], weights.cumsum(1)
    ends = (ends / ends[:, -1:] + rows).ravel()
    return ends.searchsorted(marks.clip(1e-9, 1 - 1e-9) + rows) - rows * weights.shape[1]
