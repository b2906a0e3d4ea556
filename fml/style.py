"""The one plot style, for the library, the notebooks and the report."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then some darker ones.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#555555",
    "#882255",
    "#999933",
    "#332288",
    "#aaaaaa",
)


def panels(rows: int, columns: int, width: float = 2.6, height: float | None = None) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) array of axes, each `width` by `height` inches."""
    size = (columns * width, rows * (height or width))
    style: Any = {"font.size": 9, "axes.titlesize": 9, "axes.spines.top": False, "axes.spines.right": False}
    with plt.rc_context(style):
        return plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")
