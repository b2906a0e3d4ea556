"""Exact sums and products of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fml.density.arrays import Flags, Floats, spread_of
from fml.density.grids import Grid
from fml.density.kinds.base import Name
from fml.density.relations.base import Derived

TOLERANCE = 1e-6  # Relative to the columns' spread; above single-precision rounding.
SPARE_ROWS, MIN_SUPPORT = 15, 6


@dataclass(frozen=True)
class Linear(Derived):
    """column = intercept + Σ coefficient · source or, with `in_logs`, the same of their logarithms."""

    coefficients: Floats
    intercept: float
    in_logs: bool
    grid: Grid
    tolerance: float

    def predict(self, values: Floats) -> Floats:
        return self.grid.snap(self.exactly(values))

    def exactly(self, values: Floats) -> Floats:
        sources = values[list(self.sources)]
        with np.errstate(all="ignore"):
            if self.in_logs:
                return np.exp(self.intercept + self.coefficients @ np.log(sources)).clip(max=1e300)
            return (self.intercept + self.coefficients @ sources).clip(-1e300, 1e300)

    def disagrees(self, values: Floats, predicted: Floats) -> Flags:
        exact = self.exactly(values)
        return np.abs(values[self.column] - exact) > self.tolerance + (self.in_logs * TOLERANCE * np.abs(exact))

    def solve(self, variables: Floats, values: Floats, source: int) -> tuple[Floats, Floats]:
        """The source that gives the column its value, and the log of its slope in that column."""
        coefficient, own = self.coefficients[self.sources.index(source)], values[self.column]
        others = values.copy()
        others[source] = float(self.in_logs)
        with np.errstate(all="ignore"):
            if not self.in_logs:
                return (own - self.exactly(others)) / coefficient, 0 * own - np.log(abs(coefficient))
            solved = (own / self.exactly(others)) ** (1 / coefficient)
            return solved, np.log(solved / own / abs(coefficient))

    def describe(self, names: Sequence[Name]) -> str:
        sources = ", ".join(str(names[source]) for source in self.sources)
        return f"{names[self.column]} is a {'product' if self.in_logs else 'linear function'} of {sources}"


def find_linear(
    values: Floats, few: Floats, candidates: Sequence[int], grids: Sequence[Grid], in_logs: bool
) -> Iterator[list[Linear]]:
    """For each dependence among the `few` rows that holds in all of them, its forms from best to worst."""
    candidates, complete = _mostly_complete(few, [j for j in candidates if not (in_logs and (values[j] <= 0).any())])
    cells = np.log(few[candidates][:, complete]) if in_logs else few[candidates][:, complete]
    if len(candidates) < 2:
        return
    centres, spreads = np.median(cells, 1), np.array([spread_of(each) for each in cells])
    design = np.vstack([np.ones(cells.shape[1]), (cells - centres[:, None]) / spreads[:, None]])
    # Scaling a row keeps a linear relation, and stops one wild row from posing as one.
    design /= np.abs(design).max(0)
    for weights in _null_vectors(design):
        involved = np.flatnonzero(weights[1:])
        coefficients, members = weights[1:][involved] / spreads[involved], [candidates[j] for j in involved]
        sizes = np.abs(coefficients) * cells[involved].std(1)
        # The finest column is restored, since any sum of the others lands on its grid; among equals, the largest.
        steps = np.abs(coefficients) * [0.0 if in_logs else grids[j].step for j in members]
        ranking = np.lexsort(
            (-np.arange(len(members)), -(sizes / sizes.max()).round(6), np.log(steps + 1e-300).round(2))
        )
        supported = [k for k in ranking[:4] if (cells[involved[k]] != centres[involved[k]]).sum() >= MIN_SUPPORT]
        forms = (_solved(values, members, coefficients, k, grids[members[k]], in_logs) for k in supported)
        yield [form for form in forms if form is not None] if len(members) > 1 else []


def _mostly_complete(few: Floats, candidates: list[int]) -> tuple[list[int], Flags]:
    """As many columns as leave enough complete rows. Fewer rows than columns always lie on some plane."""
    kept: list[int] = []
    complete, present = np.ones(few.shape[1], bool), ~np.isnan(few)
    for column in sorted(candidates, key=lambda j: -present[j].sum()):
        if (complete & present[column]).sum() >= len(kept) + SPARE_ROWS:
            kept.append(column)
            complete &= present[column]
    return sorted(kept), complete


def _null_vectors(design: Floats) -> Iterator[Floats]:
    """Gram and Schmidt's process: each row that the earlier independent ones span gives one."""
    independent: list[int] = []
    basis, sizes = np.empty_like(design), np.linalg.norm(design, axis=1)
    for j, row in enumerate(design):
        known = basis[: len(independent)]
        for _ in range(2):
            row = row - known @ row @ known
        if (size := np.linalg.norm(row)) > TOLERANCE * sizes[j]:
            basis[len(independent)] = row / size
            independent.append(j)
        elif sizes[j]:
            weights = np.zeros(len(design))
            weights[independent] = np.linalg.lstsq(design[independent].T, design[j])[0]
            needed = np.flatnonzero(np.abs(weights) * sizes > 1e-4 * sizes[j])
            weights = np.zeros(len(design))
            weights[needed], weights[j] = np.linalg.lstsq(design[needed].T, design[j])[0], -1
            yield weights


def _solved(
    values: Floats, members: list[int], weights: Floats, pivot: int, grid: Grid, in_logs: bool
) -> Linear | None:
    """The relation solved for one of its members, if every row keeps it."""
    column, sources = members[pivot], tuple(np.delete(members, pivot).tolist())
    coefficients = -np.delete(weights, pivot) / weights[pivot]
    whole = np.abs(coefficients - coefficients.round()) < 10 * TOLERANCE * np.abs(coefficients)
    coefficients = np.where(whole, coefficients.round(), coefficients)
    cells = values[[column, *sources]]
    cells = cells[:, ~np.isnan(cells).any(0)]
    own, scaled = cells[0], np.log(cells) if in_logs else cells
    intercept = float(np.median(scaled[0] - coefficients @ scaled[1:]))
    intercept *= abs(intercept) > TOLERANCE * spread_of(scaled[0])
    grid = Grid() if grid.misses(own).any() else grid
    form = Linear((column,), sources, column, coefficients, intercept, in_logs, grid, 0.0)
    errors = np.abs(values[column] - form.exactly(values))
    errors, spread = errors[~np.isnan(errors)], spread_of(own)
    allowed = 30 * TOLERANCE * (spread + np.abs(own - np.median(own)))
    if (errors > (np.minimum(allowed, grid.step / 20) if grid.step else allowed)).any():
        return None
    return replace(form, tolerance=grid.step / 10 or max(4 * float(errors.max()), 10 * TOLERANCE * spread))
