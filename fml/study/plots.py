"""Charts of tidy results, for notebooks and the report."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from fml.style import COLOURS, panels


def dot_chart(rows: pd.DataFrame, label: str, *, log: bool = False) -> Figure:
    """One panel per data set, one line per method, one dot per seed."""
    datasets, methods = list(rows.dataset.unique()), list(rows.method.unique())
    columns = min(len(datasets), 5)
    figure, axes = panels(-(-len(datasets) // columns), columns, max(2.1, 6 / columns), 0.9 + 0.22 * len(methods))
    colours = {method: COLOURS[1] if method.startswith(("fml", "nsvgd")) else COLOURS[0] for method in methods}
    for index, (axis, dataset) in enumerate(zip(axes.flat, datasets, strict=False)):
        sns.stripplot(
            rows[rows.dataset == dataset],
            x="value",
            y="method",
            hue="method",
            order=methods,
            palette=colours,
            jitter=False,
            alpha=0.7,
            legend=False,
            log_scale=log,
            ax=axis,
        )
        axis.set(title=dataset, xlabel=label, ylabel="")
        axis.tick_params(labelleft=index % columns == 0)
        axis.tick_params(which="minor", labelbottom=False)
        axis.grid(axis="y", alpha=0.3)
    for axis in axes.flat[len(datasets) :]:
        axis.remove()
    return figure


def line_chart(
    rows: pd.DataFrame, x: str, labels: tuple[str, str], *, scales: tuple[str, str] = ("log", "log")
) -> Figure:
    """One panel per data set and one curve per method: the mean over seeds, with their range."""
    datasets, methods = list(rows.dataset.unique()), list(rows.method.unique())
    figure, axes = panels(1, len(datasets), max(2.2, 5.5 / len(datasets)), 3)
    for axis, dataset in zip(axes.flat, datasets, strict=True):
        sns.lineplot(
            rows[rows.dataset == dataset],
            x=x,
            y="value",
            hue="method",
            palette=dict(zip(methods, COLOURS, strict=False)),
            errorbar=("pi", 100),
            marker="o" if rows[x].nunique() < 15 else None,
            ax=axis,
        )
        axis.set(title=dataset, xlabel=labels[0], ylabel=labels[1] if axis is axes[0, 0] else "")
        axis.set(xscale=scales[0], yscale=scales[1])
        if len(levels := sorted(rows[x].unique())) <= 4:
            axis.set_xticks(levels, [f"{level:g}" for level in levels])
        axis.tick_params(which="minor", labelbottom=False, labelleft=False)
        axis.get_legend().remove()
    entries = {
        label: handle for axis in axes.flat for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=6, frameon=False)
    return figure
