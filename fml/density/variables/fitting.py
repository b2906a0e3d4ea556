"""Which of a variable's values get a probability of their own, and the body that describes the rest."""

from dataclasses import dataclass

import numpy as np

from fml.density.arrays import Flags, Floats, spread_of, tally
from fml.density.bounds import UNBOUNDED, Bounds, find_bounds
from fml.density.grids import TOLERANCE, Grid
from fml.density.rows import Rows
from fml.density.variables.body import Body
from fml.density.variables.marginals import normal_scores
from fml.density.variables.variable import Variable
from fml.density.variables.warp import Warp

MAX_CLOSED_LEVELS, MIN_ROWS_PER_LEVEL = 24, 10
MAX_ATOMS, MIN_REPEATS, MIN_ATOM_SHARE = 24, 3, 0.002
SPIKE_SHARE, SPIKE_HEIGHT = 0.04, 2.5
"""A cell of a grid is an atom if it holds this share of the rows, and this many times more than either neighbour."""


@dataclass(frozen=True)
class Specification:
    """What is known of a variable before its values are looked at."""

    grid: Grid | None
    bounds: Bounds = UNBOUNDED
    cycles: tuple[float, ...] = ()


def fit_variable(specification: Specification, given: bool, row: int, rows: Rows) -> Variable:
    grid = specification.grid
    values, weights, counts = _merged(rows.values[row], rows.weights, rows.observations.astype(float), grid)
    numbers = np.isfinite(values)
    is_atom, body, tolerance = np.ones(len(values), bool), None, 0.0
    if grid is not None and numbers.any():
        tolerance = TOLERANCE * grid.step or 1e-7 * spread_of(values[numbers])
        if not _is_closed(counts[numbers]):
            is_atom[numbers] = _shared(values[numbers], counts[numbers], grid)
            ordinary = _without_atoms(values[numbers], weights[numbers], is_atom[numbers], grid)
            warp = Warp.fit(*ordinary, grid.step, counts[numbers & ~is_atom].sum() + 1)
            bounds = find_bounds(*tally(grid.snap(values[numbers]), counts[numbers]), grid, specification.bounds)
            bounds = _inside_of(values[is_atom], bounds, grid, tolerance)
            seen, heights = ordinary[0], ordinary[1] * rows.effective_count / weights.sum()
            scores = normal_scores(warp(seen - grid.step / 2), warp(seen + grid.step / 2), heights)
            body = Body(grid, bounds, warp, scores)
    shares = weights[is_atom] if body is None else np.r_[max(weights[~is_atom].sum(), weights.min()), weights[is_atom]]
    states, atoms = np.arange(body is not None, len(shares)), values[is_atom]
    return Variable(
        given, grid, atoms, states, np.zeros(len(atoms)), shares / shares.sum(), tolerance, body, specification.cycles
    )


def _merged(values: Floats, weights: Floats, counts: Floats, grid: Grid | None) -> tuple[Floats, ...]:
    """Distinct values, of which those in one cell of the grid are one. It keeps a spelling that the data use."""
    counts, (values, weights) = tally(values, counts)[1], tally(values, weights)
    if grid is None or not grid.step:
        return values, weights, counts
    keys = np.where(grid.misses(values), values, grid.snap(values))
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    return values[starts], np.add.reduceat(weights, starts), np.add.reduceat(counts, starts)


def _is_closed(counts: Floats) -> bool:
    """With no value seen only once, Good and Turing expect no new one."""
    few = len(counts) <= min(MAX_CLOSED_LEVELS, counts.sum() / MIN_ROWS_PER_LEVEL)
    return len(counts) <= 2 or (few and counts.min() > 1)


def _shared(values: Floats, counts: Floats, grid: Grid) -> Flags:
    shared = (counts >= max(MIN_REPEATS, MIN_ATOM_SHARE * counts.sum())) | ((values == 0) & (counts > 1))
    if grid.step:
        adjacent = np.diff(values) < 1.5 * grid.step
        neighbours = np.maximum(np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0])
        spikes = counts >= np.maximum(SPIKE_SHARE * counts.sum(), SPIKE_HEIGHT * (neighbours + 2))
        shared &= spikes | grid.misses(values)
    shared[np.argsort(-counts * shared, kind="stable")[MAX_ATOMS:]] = False
    return shared


def _without_atoms(values: Floats, weights: Floats, is_atom: Flags, grid: Grid) -> tuple[Floats, Floats]:
    """If too little would be left, each atom stays, as one light row."""
    if (~is_atom).sum() < 3:
        return tally(grid.snap(values), np.where(is_atom, weights.min(), weights))
    return tally(grid.snap(values[~is_atom]), weights[~is_atom])


def _inside_of(atoms: Floats, bounds: Bounds, grid: Grid, tolerance: float) -> Bounds:
    """The body leaves an outermost cell to its atom, as with the zero of a count."""
    low, high = (bool((np.abs(atoms - end) <= tolerance).any()) if np.isfinite(end) else False for end in bounds)
    return grid.inwards(bounds[0] + low * grid.step, bounds[1] - high * grid.step)
