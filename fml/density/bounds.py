"""The bounds that a column's values make evident."""

import math

from fml.density.arrays import Flags, Floats
from fml.density.grids import Grid

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
MIN_PILE = 5
EDGE_ROWS = 20
CEILINGS = (1.0, 100.0)  # Of shares and percentages.


def find_bounds(values: Floats, counts: Floats, grid: Grid, stated: Bounds = UNBOUNDED) -> Bounds:
    """From sorted, distinct values on the grid and their numbers of rows. A stated bound replaces the evident one."""
    if len(values) <= 2:
        low, high = float(values[0]), float(values[-1])
    else:
        low, high = _floor(values, counts, grid.step), -_floor(-values[::-1], counts[::-1], grid.step)
        if values[0] >= 0 and high == math.inf:
            high = next((ceiling for ceiling in CEILINGS if 0.95 * ceiling <= values[-1] <= ceiling), high)
    return grid.inwards(stated[0] if stated[0] > -math.inf else low, stated[1] if stated[1] < math.inf else high)


def _floor(values: Floats, counts: Floats, step: float) -> float:
    """A lowest value that many rows share, a round number at which the rows stop abruptly, or zero."""
    lowest, ends = float(values[0]), counts.cumsum()
    if counts[0] >= MIN_PILE:
        return lowest
    sign = min(step / 2, lowest) if lowest >= 0 else -math.inf
    if ends[-1] < 5 * EDGE_ROWS:
        return sign
    edge, first, third = values[ends.searchsorted([EDGE_ROWS, ends[-1] / 4, 3 * ends[-1] / 4])]
    gap, usual_gap = (edge - lowest) / EDGE_ROWS, (third - first) / (ends[-1] / 2)
    if not 0 < gap < 2 * usual_gap or third - first == math.inf:
        return sign
    unit = 10.0 ** math.floor(math.log10(third - first)) / 2
    round_number = math.floor(lowest / unit + 1e-9) * unit
    is_abrupt = lowest - round_number < 5 * gap + step and 5 * gap < unit / 4
    return max(sign, min(round_number, lowest)) if is_abrupt else sign


def outside(values: Floats, bounds: Bounds, grid: Grid) -> Flags:
    return (values < bounds[0] - grid.step / 2) | (values > bounds[1] + grid.step / 2)
