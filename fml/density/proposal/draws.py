"""Draws as functions of uniform numbers, so that stratified numbers give stratified draws."""

import numpy as np
import torch
from scipy.special import expit, logit, ndtr, ndtri
from torch.quasirandom import SobolEngine

from fml.density.arrays import Floats, Indices

EDGE = 1e-12


class Uniforms:
    """A pair of numbers for each cell that a row draws, in turn: one picks a state or component, and one a value."""

    def __init__(self, pairs: Floats) -> None:
        self.pairs, self.used = pairs, np.zeros(pairs.shape[-1], np.int64)  # (2, cells, n)

    def next(self, rows: Indices) -> Floats:
        self.used[rows] += 1
        return self.pairs[:, self.used[rows] - 1, rows].clip(EDGE, 1 - EDGE)


def quasi_random(cells: int, draws: int, seed: int) -> Floats:
    """For `Proposal.draw`, with two numbers to spare. The first cells get the sequence's best dimensions."""
    points = SobolEngine(2 * cells + 3, scramble=True, seed=seed).draw(draws, dtype=torch.float64).numpy().T
    return points[np.r_[0, 2 : 2 * cells + 1 : 2, 1 : 2 * cells : 2, -2, -1]]


def choose(weights: Floats, uniforms: Floats) -> tuple[Indices, Floats]:
    """The option of (options, n) weights that each number falls in, and where in it, which is uniform again."""
    ends = weights.cumsum(0, dtype=np.float64)
    marks, rows = uniforms * ends[-1], np.arange(len(uniforms))
    chosen = (ends[:-1] <= marks).sum(0)
    own = np.broadcast_to(weights, (len(weights), len(rows)))[chosen, rows]
    short = np.broadcast_to(ends, (len(weights), len(rows)))[chosen, rows] - marks
    return chosen, (1 - short / own.clip(1e-300)).clip(EDGE, 1 - EDGE)


def truncated(limits: Floats, uniforms: Floats, *, normal: bool) -> Floats:
    """A standard logistic or normal draw between two limits. An upper tail is mirrored, which keeps its digits."""
    (cdf, quantile), (lower, upper) = (ndtr, ndtri) if normal else (expit, logit), limits
    sign = np.where(lower > 0, -1.0, 1.0)
    start, end = cdf(sign * lower), cdf(sign * upper)
    return (sign * quantile(start + uniforms * (end - start))).clip(lower, upper)
