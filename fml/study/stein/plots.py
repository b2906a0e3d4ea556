"""Where the components of each fitted mixture end up."""

from collections.abc import Mapping

import numpy as np
import torch
from matplotlib.figure import Figure

from fml.data.uci import Floats
from fml.mixtures.components import log_normals
from fml.study.stein.fitting import Mixture
from fml.study.stein.inference import Approximation
from fml.style import COLOURS, panels


def fitted_lines(mixtures: Mapping[str, Mixture], rows: Floats) -> Figure:
    """Each one-column density, over a histogram of the rows."""
    figure, axes = panels(len(mixtures), 1, 6, 1.1)
    line = np.linspace(rows.min(), rows.max(), 500)[:, None]
    for axis, (name, mixture) in zip(axes.flat, mixtures.items(), strict=True):
        axis.hist(rows, 120, density=True, color=COLOURS[-1])
        axis.plot(line, np.exp(mixture.score_samples(line)), color=COLOURS[1])
        axis.set(ylabel=name, yticks=[])
    return figure


def figure_four(approximations: Mapping[str, Approximation]) -> Figure:
    """In the first two columns: the target's contours, the mixture's samples, and its means."""
    figure, axes = panels(1, len(approximations), 3.2)
    line = torch.linspace(-7.5, 7.5, 120)
    for axis, (name, fit) in zip(axes.flat, approximations.items(), strict=True):
        modes = fit.target.component_distribution.mean[:, :2]
        density = log_normals(torch.cartesian_prod(line, line), modes, torch.ones_like(modes)).exp().mean(1)
        axis.contour(line, line, density.view(len(line), -1).T, 6, colors=COLOURS[2], linewidths=0.8)
        axis.scatter(*fit.mixture.sample((600,))[:, :2].T, s=4, color=COLOURS[4], linewidths=0)
        axis.scatter(*fit.mixture.component_distribution.mean[:, :2].T, marker="+", s=70, color=COLOURS[0], zorder=3)
        axis.set(title=name, aspect="equal")
    return figure
