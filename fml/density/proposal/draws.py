"""Draws as functions of one uniform number each, so that stratified numbers give stratified draws."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from fml.density.arrays import Floats, Indices

EDGE = 1e-12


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
