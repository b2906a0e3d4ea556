"""What each relation's variables are known to be like."""

import math
from collections.abc import Sequence

import numpy as np

from fml.density.arrays import Floats, tally
from fml.density.bounds import Bounds, find_bounds
from fml.density.grids import Grid, find_grid
from fml.density.kinds.base import Column
from fml.density.kinds.times import DAY
from fml.density.relations.base import Relation
from fml.density.relations.calendar import CYCLES, Calendar
from fml.density.relations.one_hot import OneHot
from fml.density.relations.order import Offset
from fml.density.variables.fitting import Specification


def specify(
    relation: Relation, variables: Floats, columns: Sequence[Column], bounds: Sequence[Bounds]
) -> list[Specification]:
    """`variables` are the relation's own, and `bounds` those that the user stated for each column."""
    if relation.size == 0:
        return []
    column, stated = columns[relation.targets[0]], bounds[relation.targets[0]]
    if isinstance(relation, OneHot):
        return [Specification(None)]
    if isinstance(relation, Offset):
        return [Specification(relation.grid)]
    if not isinstance(relation, Calendar):
        return [Specification(column.grid, stated)]
    days, seconds = (cells[~np.isnan(cells)] for cells in variables)
    if len(days) == 0:
        return [Specification(None), Specification(None)]
    # Samples keep to the days that the table covers, unless the user has said otherwise.
    first, last = (
        float(relation.count(np.array([bound // DAY]))[0]) if math.isfinite(bound) else float(seen)
        for bound, seen in zip(stated, (days.min(), days.max()), strict=True)
    )
    cycles = tuple(cycle for cycle in CYCLES[relation.unit] if last - first > 2 * cycle)
    assert column.grid is not None
    clock = _whole_grid(seconds, column.grid.step)
    opening, closing = find_bounds(*tally(seconds, np.ones(len(seconds))), clock)
    return [
        Specification(_whole_grid(days, 1.0), (first, last), cycles),
        Specification(clock, (opening, min(closing, DAY - 0.1 * clock.step))),
    ]


def _whole_grid(values: Floats, tick: float) -> Grid:
    """A grid that holds every value: a coarser one than the ticks', such as weeks or quarters of an hour, if it can."""
    grid = find_grid(*tally(values, np.ones(len(values))))
    return grid if grid.step > tick and not grid.misses(values).any() else Grid(tick)
