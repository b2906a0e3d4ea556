"""Order between columns, such as an end after its start, and bounds on columns that are no variable."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fml.density.arrays import Flags, Floats, spread_of, tally
from fml.density.bounds import Bounds, outside
from fml.density.grids import Grid, find_grid
from fml.density.kinds.base import Name
from fml.density.relations.base import Relation

MIN_EXPECTED_REVERSALS = 6.0
MAX_VARIANCE_SHARE, MAX_TERMS = 0.06, 6
MIN_MODE_SHARE = 0.2


@dataclass(frozen=True)
class Within(Relation):
    bounds: Bounds
    grid: Grid

    def broken(self, values: Floats) -> Flags:
        return outside(values[self.sources[0]], self.bounds, self.grid)


@dataclass(frozen=True)
class Order(Relation):
    """The first source is at most the second or, if `strict`, below it."""

    strict: bool

    def broken(self, values: Floats) -> Flags:
        first, second = values[list(self.sources)]
        return first >= second if self.strict else first > second

    def describe(self, names: Sequence[Name]) -> str:
        return f"{names[self.sources[0]]} {'<' if self.strict else '≤'} {names[self.sources[1]]}"


@dataclass(frozen=True)
class Offset(Relation):
    """A column modelled as what it adds to a signed sum of others: a trip's length, or a bill's surcharge."""

    signs: Floats
    grid: Grid
    """That of the offset."""
    column_grid: Grid

    def reduce(self, values: Floats) -> Floats:
        return self.grid.snap(self._offsets(values))[None]

    def restore(self, variables: Floats, values: Floats) -> Floats:
        return self.column_grid.snap(variables + self.signs @ values[list(self.sources)])

    def broken(self, values: Floats) -> Flags:
        return self.grid.misses(self._offsets(values))

    def solve(self, variables: Floats, values: Floats, source: int) -> tuple[Floats, Floats]:
        """The source that gives the column its value at these offsets, and the log of its slope in that column."""
        others = values.copy()
        others[source] = 0
        return (self._offsets(others) - variables[0]) * self.signs[self.sources.index(source)], np.zeros(
            values.shape[1]
        )

    def describe(self, names: Sequence[Name]) -> str:
        terms = " ".join(
            f"{'+' if sign > 0 else '-'} {names[j]}" for sign, j in zip(self.signs, self.sources, strict=True)
        )
        return f"{names[self.targets[0]]} is modelled as its distance from {terms.removeprefix('+ ')}"

    def _offsets(self, values: Floats) -> Floats:
        return values[self.targets[0]] - self.signs @ values[list(self.sources)]


def find_offset(
    values: Floats, few: Floats, column: int, candidates: Sequence[int], grids: Sequence[Grid]
) -> Offset | None:
    """The best of the sums that a greedy search builds, if the column is just above it or often one distance away."""
    present, grid = ~np.isnan(few[column]), grids[column]
    candidates = [j for j in candidates if _divides(grid, grids[j]) and not np.isnan(few[j, present]).any()]
    if not candidates or present.sum() < 10:
        return None
    own, others = few[column, present], few[candidates][:, present]
    centred, offsets = others - others.mean(1, keepdims=True), own
    sizes, dust = np.einsum("ij,ij->i", centred, centred), grid.step / 10 or 1e-9 * spread_of(own)
    terms: dict[int, float] = {}
    best, best_share = terms, max(MIN_MODE_SHARE, _mode_share(own, dust) + 0.1)
    for _ in range(MAX_TERMS):
        products = centred @ offsets
        savings = 2 * np.abs(products) - sizes
        if (choice := int(savings.argmax())) in terms or not savings[choice] > 0.1 * len(own) * offsets.var():
            break
        terms = terms | {choice: np.sign(products[choice])}
        offsets = offsets - terms[choice] * others[choice]
        if offsets.var() < MAX_VARIANCE_SHARE * own.var():
            if (share := _mode_share(offsets, dust)) > best_share:
                best, best_share = terms, share
            elif list(terms.values()) == [1] and offsets.min() >= 0:
                best = terms
    return _confirmed(values, column, {candidates[k]: sign for k, sign in best.items()}, grid) if best else None


def find_orders(values: Floats, few: Floats, candidates: Sequence[int]) -> Iterator[Order]:
    """Pairs that overlap and come close, and yet never cross."""
    cells = few[list(candidates)]
    shuffled = cells[:, np.random.default_rng(0).permutation(cells.shape[1])]
    enough = MIN_EXPECTED_REVERSALS + 2 * math.log(max(len(candidates), 1))
    for first, own in zip(candidates, cells, strict=True):
        for k in np.flatnonzero(~(cells < own).any(1) & ((shuffled < own).sum(1) >= enough)).tolist():
            gaps = values[candidates[k]] - values[first]
            gaps = gaps[~np.isnan(gaps)]
            if len(gaps) >= 2 * enough and gaps.any() and 0 <= gaps.min() <= np.median(gaps) / 2:
                yield Order((), (first, candidates[k]), bool(gaps.min() > 0))


def _confirmed(values: Floats, column: int, terms: dict[int, float], grid: Grid) -> Offset | None:
    signs = np.array(list(terms.values()))
    offsets = (values[column] - signs @ values[list(terms)])[~np.isnan(values[column])]
    if np.isnan(offsets).any() or grid.misses(values[column]).any():
        return None
    finest = Grid(grid.step, float(offsets[0]))
    own = find_grid(*tally(finest.snap(offsets), np.ones(len(offsets))))
    own = own if own.step and not own.misses(offsets).any() else finest
    return None if own.misses(offsets).any() else Offset((column,), tuple(terms), signs, own, grid)


def _divides(fine: Grid, coarse: Grid) -> bool:
    return not fine.step or (
        coarse.step > 0 and not Grid(fine.step).misses(np.array([coarse.step]))[0] and coarse.step > fine.step / 2
    )


def _mode_share(values: Floats, dust: float) -> float:
    return float(np.unique((values / dust).round(), return_counts=True)[1].max() / len(values))
