"""The diagnostic plot: where samples and data differ, the model is wrong."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fml.style import COLOURS, panels


def compare(data: pd.DataFrame, samples: pd.DataFrame) -> Figure:
    """Histograms on the diagonal; each pair of columns below it for data, and above it for samples."""
    size = data.shape[1]
    figure, axes = panels(size, size, max(1.6, 4 / size))
    low, high = data.quantile(0.002), data.quantile(0.998)
    limits = np.column_stack([low - (high - low) / 10, high + (high - low) / 10])
    for i, j in np.ndindex(size, size):
        axis = axes[i, j]
        if i == j:
            for table, label, colour in ((data, "data", COLOURS[0]), (samples, "samples", COLOURS[1])):
                axis.hist(
                    table.iloc[:, j],
                    bins=30,
                    range=tuple(limits[j]),
                    histtype="step",
                    color=colour,
                    label=label,
                )
        else:
            table, colour = (data, COLOURS[0]) if i > j else (samples, COLOURS[1])
            axis.scatter(table.iloc[:, j], table.iloc[:, i], s=3, color=colour, alpha=0.4, linewidths=0)
            axis.set_ylim(limits[i])
        axis.set_xlim(limits[j])
        axis.tick_params(labelleft=j == 0 and i > 0, labelbottom=i == size - 1)
    for j, name in enumerate(data.columns):
        axes[-1, j].set_xlabel(str(name), parse_math=False)
        axes[j, 0].set_ylabel(str(name), parse_math=False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure
