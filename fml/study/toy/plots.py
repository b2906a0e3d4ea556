"""Pictures of the square."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from torch import Tensor

from fml.data.toy import GRID_SIZE, HALF_WIDTH, TARGETS, grid
from fml.style import COLOURS, panels

EXTENT = (-HALF_WIDTH, HALF_WIDTH, -HALF_WIDTH, HALF_WIDTH)


def heat_maps(dataset: str, log_densities: Mapping[int, Mapping[str, Tensor]]) -> Figure:
    """One row per number of training rows: the truth, then each method, on the truth's colour scale."""
    truth = TARGETS[dataset].log_prob(grid())
    rows = [{"truth": truth, **methods} for methods in log_densities.values()]
    figure, axes = panels(len(rows), len(rows[0]), 1.0, 1.15)
    for count, row, row_axes in zip(log_densities, rows, axes, strict=True):
        for (name, log_density), axis in zip(row.items(), row_axes, strict=True):
            _image(axis, log_density, name, cmap="magma", vmax=1.15 * float(truth.max().exp()))
        row_axes[0].set_ylabel(f"n = {count:,}")
    return figure


def scatter_plots(dataset: str, samples: Mapping[str, Tensor], count: int) -> Figure:
    truth = TARGETS[dataset].log_prob(grid())
    figure, axes = panels(1, len(samples), 1.9, 2.05)
    for (name, rows), axis in zip(samples.items(), axes[0], strict=True):
        _image(axis, truth, name, cmap="Greys", vmax=2 * float(truth.max().exp()))
        axis.scatter(*rows[:count].T, s=2, color=COLOURS[1], linewidths=0)
    return figure


def _image(axis: Any, log_density: Tensor, title: str, **colours: Any) -> None:
    axis.imshow(log_density.exp().view(GRID_SIZE, GRID_SIZE).T, origin="lower", extent=EXTENT, vmin=0, **colours)
    axis.set(title=title, xticks=[], yticks=[])
