"""The pairwise plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fml.density.check.axes import Axis, paired_rows
from fml.density.fitted import FittedTable
from fml.density.kinds.base import Name
from fml.density.tables import positions_of
from fml.style import COLOURS, panels

ROWS = 2000


def compare(model: FittedTable, table: Any, columns: Sequence[Name] | None, rng: np.random.Generator) -> Figure:
    """Histograms on the diagonal; each pair of columns below it for data, and above it for samples."""
    schema, sets = model.schema, paired_rows(model, table, ROWS, rng)
    shown = [j for j in range(len(schema.columns)) if j not in schema.unmodelled][:6]
    shown = shown if columns is None else positions_of(columns, schema.names, "chosen")
    scales = [Axis.of(schema.columns[j], sets[0][j]) for j in shown]
    figure, axes = panels(len(shown), len(shown), max(1.7, 4 / len(shown)))
    for i, j in np.ndindex(axes.shape):
        axis, across, up = axes[i, j], scales[j], scales[i]
        if i == j:
            for values, label, colour in zip(sets, ("data", "samples"), COLOURS, strict=False):
                axis.stairs(across.shares(values[shown[j]]), across.edges, color=colour, label=label)
            axis.set_yticks([])
        else:
            values = sets[i < j]
            points = across.scattered(values[shown[j]], rng), up.scattered(values[shown[i]], rng)
            axis.scatter(*points, s=3, color=COLOURS[i < j], alpha=0.4, linewidths=0)
            axis.set_yticks(*up.ticks, parse_math=False)
            axis.set_ylim(up.edges[[0, -1]])
        axis.set_xticks(*across.ticks, parse_math=False, rotation=90)
        axis.set_xlim(across.edges[[0, -1]])
        axis.tick_params(labelleft=j == int(i == 0), labelbottom=i == len(shown) - 1)
    for k, j in enumerate(shown):
        axes[-1, k].set_xlabel(str(schema.names[j]), parse_math=False)
        axes[k, 0].set_ylabel(str(schema.names[j]), parse_math=False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure
