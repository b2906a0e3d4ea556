"""A number's normal scores, which flatten the spikes, gaps and edges of its histogram."""

import math
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, ndtri

from fml.density.arrays import Floats, Indices
from fml.density.variables.piecewise import PiecewiseLinear

MAX_CANDIDATES = 4096
FINE, COARSE = (2.0, 3.0, 4.5, 7.0), (6.0, 9.0)
"""In nats: what one more knot must add to the likelihood. The histograms for each of a set are averaged."""
JUDGING_SHARE = 0.3
DETAIL_ALLOWANCE = 0.02  # Nats a row: all of the observations bear more detail than the rest of them did.
SPIKE_COST = 2.5  # A spike needs two knots, and is the best of many cells.
MIN_PIECE_COUNT, MIN_LARGE_PIECE, MAX_PIECE_SHARE = 2.5, 15, 0.13
MIN_PIECE_WIDTH = 2e-4  # Of a continuous number. Any narrower spike is a shared value, and has its own state.
EMPTY_COUNT = 0.3  # What a gap is thought to hold.
TAIL_SLOPE = 2.0
WINSOR_LIMIT = 8.0
"""In coordinates. A wilder cell trains as if it were here, and scores as it is."""


def normal_scores(lower: Floats, upper: Floats, counts: Floats) -> PiecewiseLinear:
    """From the sorted cells' edges, which coincide for a continuous number, and the observations in each.

    Some of the observations judge whether fine detail is real. Where it is not, the networks would learn its noise.
    """
    whole = np.ceil(counts - 1e-9).astype(np.int64).clip(1)
    judging = counts * np.random.default_rng(0).binomial(whole, JUDGING_SHARE) / whole
    if not (kept := judging < counts).any():
        return _averaged(lower, upper, counts, COARSE)[0]

    def log_likelihood(scores: PiecewiseLinear) -> float:
        centres, widths = scores.of_intervals((lower + upper) / 2, (upper - lower).clip(1e-9))
        masses = np.where(
            widths < 0.01,
            widths * np.exp(-(centres**2) / 2) / math.sqrt(2 * math.pi),
            ndtr(centres + widths / 2) - ndtr(centres - widths / 2),
        )
        return float(judging @ np.log(masses.clip(1e-30)))

    fine, coarse = map(log_likelihood, _averaged(lower[kept], upper[kept], (counts - judging)[kept], FINE, COARSE))
    return _averaged(lower, upper, counts, FINE if fine + DETAIL_ALLOWANCE * judging.sum() > coarse else COARSE)[0]


def _averaged(lower: Floats, upper: Floats, counts: Floats, *gain_sets: tuple[float, ...]) -> list[PiecewiseLinear]:
    lower, upper = lower.clip(-WINSOR_LIMIT, WINSOR_LIMIT), upper.clip(-WINSOR_LIMIT, WINSOR_LIMIT)
    ends, rounded = counts.cumsum(), bool((upper > lower).any())
    if len(counts) > MAX_CANDIDATES:
        kept = np.unique(np.r_[0, ends.searchsorted(np.linspace(0, ends[-1], MAX_CANDIDATES)), len(ends) - 1])
        lower, upper, counts, ends = (part[kept] for part in (lower, upper, counts, ends))
    edges, below = (np.c_[lower, upper], np.c_[ends - counts, ends]) if rounded else (lower, ends - counts / 2)
    edges, below = edges.ravel(), below.ravel()
    distinct = np.r_[True, np.diff(edges) > 1e-11]
    edges, below = edges[distinct], below[distinct]
    if len(edges) < 3:
        return [PiecewiseLinear.identity() for _ in gain_sets]
    least_width = 1e-11 if rounded else MIN_PIECE_WIDTH
    cuts, strengths = _cuts(edges, below, least_width, rounded, min(map(min, gain_sets)))
    floor = least_width * np.arange(len(cuts))
    knots, below, found = np.maximum.accumulate(edges[cuts] - floor) + floor, below[cuts], []
    for gains in gain_sets:
        own = knots[strengths > min(gains)]
        histograms = [np.interp(own, knots[strengths > gain], below[strengths > gain]) for gain in gains]
        ranks = 1 + np.r_[0, np.diff(np.mean(histograms, 0)).clip(EMPTY_COUNT).cumsum()]
        scores = ndtri(ranks / (ranks[-1] + 1))
        levels = np.r_[scores[0] - TAIL_SLOPE, scores, scores[-1] + TAIL_SLOPE]
        found.append(PiecewiseLinear(np.r_[own[0] - 1, own, own[-1] + 1], levels))
    return found


def _cuts(edges: Floats, below: Floats, least_width: float, rounded: bool, least_gain: float) -> tuple[Indices, Floats]:
    """Split the range wherever a step in the histogram pays, or a piece is large. Also the gain of each cut."""

    def gains(counts: Floats, widths: Floats, count: float, width: float) -> Floats:
        """Of giving each part a flat density of its own, apart from the rest of its piece."""
        parts = np.stack([counts, count - counts])
        densities = parts.clip(1e-9) / np.stack([widths, width - widths]).clip(least_width)
        too_few = ((parts > 1e-9) & (parts < MIN_PIECE_COUNT)).any(0)
        return np.where(too_few, -np.inf, (parts * np.log(densities * max(width, least_width) / count)).sum(0))

    cuts, pending = {0: np.inf, len(edges) - 1: np.inf}, [(0, len(edges) - 1)]
    while pending:
        start, end = pending.pop()
        counts, widths = below[start : end + 1] - below[start], edges[start : end + 1] - edges[start]
        if end - start < 2 or counts[-1] < MIN_PIECE_COUNT:
            continue
        of_steps = gains(counts[1:-1], widths[1:-1], counts[-1], widths[-1])
        of_spikes = gains(np.diff(counts), np.diff(widths), counts[-1], widths[-1]) if rounded else np.zeros(1)
        gain = max(of_steps.max(), of_spikes.max() / SPIKE_COST)
        is_large = counts[-1] > max(MAX_PIECE_SHARE * below[-1], MIN_LARGE_PIECE)
        if is_large and gain < FINE[-2]:
            new = {start + 1 + int(np.abs(counts[1:-1] - counts[-1] / 2).round(6).argmin())}
        elif gain < min(least_gain, FINE[-2]):
            continue
        elif of_steps.max() >= min(gain, FINE[-1]):
            new = {start + 1 + int(of_steps.argmax())}
        else:
            new = {start + int(of_spikes.argmax()), start + 1 + int(of_spikes.argmax())} - {start, end}
        # A weak cut that opens the way to a strong one is as strong, since a narrow comb needs both.
        cuts |= {cut: max(cuts.get(cut, 0), gain) for cut in (start, end, *new)} | dict.fromkeys(
            new if is_large else (), np.inf
        )
        pending += pairwise(sorted({start, *new, end}))
    order = sorted(cuts)
    return np.array(order), np.array([cuts[cut] for cut in order])
