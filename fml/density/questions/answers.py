"""Marginals, quantiles, probabilities, fillings and conditional samples, as values."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from fml.density.arrays import Flags, Floats, Indices, summed
from fml.density.kinds.numbers import Constant
from fml.density.model import Density
from fml.density.questions.inference import Particles, UnmetConditionError, infer
from fml.density.questions.query import USUAL_MISSING_SHARE, Query, missing_shares
from fml.density.relations.base import Derived
from fml.density.relations.one_hot import OneHot

PRECISE, USUAL, QUICK = 128, 64, 12
"""What a row's draws must be worth: for probabilities, for quantiles and samples, and for a median or a mode."""
MIN_LEVEL = 0.001
WORTH_PER_SAMPLE, SAMPLES_AT_ONCE = 6, 250
MAX_EXTRAPOLATION = 4.0  # In coordinates past the fitted values, which is about as many standard deviations.


def log_marginals(density: Density, values: Floats, columns: list[int]) -> Floats:
    schema, known = density.schema, np.zeros(values.shape, bool)
    known[columns + schema.given] = True
    scores = np.empty(values.shape[1])
    for particles in infer(density, Query(values, known, np.zeros_like(known)), PRECISE):
        scores[particles.owners] = logsumexp(particles.log_weights, 1)
    for j in {*columns} - {*schema.given}:
        # A column that the other chosen ones determine adds nothing, as in a whole row's score.
        if not any(
            isinstance(each, Derived) and each.targets == (j,) and {*each.sources} <= {*columns}
            for each in schema.relations
        ):
            scores -= schema.columns[j].log_unit * ~np.isnan(values[j])
    return scores - density.log_partitions(density.contexts(values))


def posteriors(density: Density, values: Floats, column: int, worth: int) -> Iterator[tuple[Indices, Floats, Floats]]:
    """Rows, with weighted values of one column given their other cells."""
    wanted = np.zeros(values.shape, bool)
    wanted[column] = True
    for particles in infer(density, Query.about(density, values, wanted), worth):
        yield particles.owners, np.nan_to_num(particles.values[column]), particles.weights


def quantiles(density: Density, values: Floats, column: int, levels: Floats) -> Floats:
    found, tail = np.empty((values.shape[1], len(levels))), np.minimum(levels, 1 - levels).min()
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


def typical_filling(density: Density, values: Floats, holes: Flags) -> Floats:
    """Each hole's median, or its mode if its values have no order. A column that follows from others is restored."""
    schema, filled = density.schema, values.copy()
    usual = missing_shares(density) >= USUAL_MISSING_SHARE
    # Where the model knows a column's gaps, each is asked about beside the row's other gaps, as in training.
    groups = [np.arange(len(values)) == j for j in np.flatnonzero(usual)] + [~usual]
    for wanted in (holes & group[:, None] for group in groups):
        rows = np.flatnonzero(wanted.any(0))
        for particles in (
            infer(density, Query.about(density, values[:, rows], wanted[:, rows]), QUICK) if len(rows) else []
        ):
            owners = rows[particles.owners]
            filled[:, owners] = np.where(
                wanted[:, owners], _typical(density, particles, wanted[:, owners]), filled[:, owners]
            )
    for relation in schema.relations:
        if isinstance(relation, Derived) and relation.targets:
            predicted = relation.predict(filled)
            filled[relation.column] = np.where(
                holes[relation.column] & ~np.isnan(predicted), predicted, filled[relation.column]
            )
    # Medians taken one at a time can still break a rule, which a whole draw never does.
    if len(rows := np.flatnonzero(schema.broken_rules(filled) > schema.broken_rules(values))):
        for particles in infer(density, Query(values, ~holes, holes).take(rows), QUICK):
            owners = rows[particles.owners]
            filled[:, owners] = _nearest_draw(particles, filled[:, owners])
    return filled


def conditional_samples(density: Density, query: Query, count: int, rng: np.random.Generator) -> Floats:
    """(columns, rows, count). Each is chosen from so many weighted draws that hardly any is chosen twice."""
    blocks = -(-count // SAMPLES_AT_ONCE)
    size, repeated = -(-count // blocks), query.take(np.arange(query.values.shape[1]).repeat(blocks))
    samples = np.empty((*repeated.values.shape, size))
    for particles in infer(density, repeated, max(USUAL // 2, WORTH_PER_SAMPLE * size), rng):
        marks = rng.random((len(particles.owners), size))
        if not particles.exact:
            marks = rng.permuted((np.arange(size) + marks[:, :1]) / size, axis=1)
        # The draws come in a quasi-random order, which evenly spaced marks would resonate with.
        order = rng.permutation(particles.log_weights.shape[1])
        chosen = order[_at_marks(particles.weights[:, order], marks)]
        samples[:, particles.owners] = np.take_along_axis(particles.values, chosen[None], 2)
    return samples.reshape(*query.values.shape, -1)[..., :count]


def require_possible(density: Density, query: Query) -> None:
    """Refuse a condition that the model would never sample, which weights alone would pass over."""
    schema, values, known = density.schema, np.where(query.known, query.values, np.nan), query.known
    rows = schema.reduce(values)
    for relation, part in schema.parts():
        columns = [*relation.targets, *relation.sources]
        is_given, odd = {*columns} <= {*schema.given}, relation.broken(values)
        if isinstance(constant := schema.columns[columns[0]], Constant):
            odd = constant.differs(values[columns[0]])
        for variable, cells in zip(density.proposal.wiring.variables[part], rows[part], strict=True):
            encoded = variable.encode(cells)
            if not is_given:
                odd |= ~encoded.possible | variable.is_outside(cells, encoded)
                if variable.body:
                    odd |= (
                        np.abs(encoded.centres[0] - encoded.centres[0].clip(*variable.body.warp.seen))
                        > MAX_EXTRAPOLATION**2
                    )
            elif variable.grid is None or variable.missing_share == 0:
                odd |= ~encoded.possible & (np.isnan(cells) | (variable.grid is None))
        if (
            odd := odd & (known[columns].all(0) | isinstance(relation, OneHot) & (np.nansum(values[columns], 0) > 1))
        ).any():
            cells = schema.describe_row(values[:, odd.argmax()], np.isin(np.arange(len(values)), columns))
            raise UnmetConditionError(
                f"The fitted table has nothing like {cells}. Correct the condition, or leave it out."
            )


def weighted_quantiles(cells: Floats, weights: Floats, levels: Floats) -> Floats:
    order = cells.argsort(1)
    chosen = _at_marks(np.take_along_axis(weights, order, 1), np.broadcast_to(levels, (len(cells), len(levels))))
    return np.take_along_axis(cells, np.take_along_axis(order, chosen, 1), 1)


def _at_marks(weights: Floats, marks: Floats) -> Indices:
    """For each row, the draws at which its cumulative weight passes each of its marks."""
    rows, ends = np.arange(len(weights))[:, None], weights.cumsum(1)
    ends = (ends / ends[:, -1:] + rows).ravel()
    return ends.searchsorted(marks.clip(1e-9, 1 - 1e-9) + rows) - rows * weights.shape[1]


def _typical(density: Density, particles: Particles, wanted: Flags) -> Floats:
    found, weights = np.full(wanted.shape, np.nan), particles.weights
    for j in np.flatnonzero(wanted.any(1)):
        cells = np.nan_to_num(particles.values[j])
        if density.schema.columns[j].grid is not None:
            found[j] = weighted_quantiles(cells, weights, np.array([0.5]))[:, 0]
        else:
            levels, index = np.unique(cells, return_inverse=True)
            index = index.reshape(cells.shape) + len(levels) * np.arange(len(cells))[:, None]
            totals = np.bincount(index.ravel(), weights.ravel(), len(levels) * len(cells))
            found[j] = levels[totals.reshape(len(cells), -1).argmax(1)]
    return found


def _nearest_draw(particles: Particles, targets: Floats) -> Floats:
    gaps = np.nan_to_num(np.abs(particles.values - targets[..., None]))
    costs = (gaps / (gaps * particles.weights).sum(-1, keepdims=True).clip(1e-300)).sum(0)
    chosen = np.where(particles.weights > 0.1 / particles.weights.shape[1], costs, np.inf).argmin(1)
    return particles.values[:, np.arange(len(chosen)), chosen]
