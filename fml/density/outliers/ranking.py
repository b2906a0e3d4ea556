"""Outlier scores, as minus the log of a tail probability."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from fml.density.arrays import Floats
from fml.density.model import Density
from fml.density.outliers.novelty import novel_cells
from fml.density.outliers.space import Space, nearest_distances
from fml.density.proposal.draws import quasi_random
from fml.proposals.base import chunks

DENSITY_WEIGHT = 0.25
CONTEXT_DRAWS, CONTEXT_NEIGHBOURS = 128, 24
KNOTS = 200
WILD = 0.003
"""A fitted row is no ordinary one if the others' tail would give a row so far out in only this share of tables."""


@dataclass(frozen=True)
class Tail:
    """Minus the log of the share of ordinary rows that reach a score, with a predictive tail past the last knot."""

    scores: Floats
    surprises: Floats
    scale: float
    exceedances: float

    @classmethod
    def fit(cls, scores: Floats, group: float = 1.0) -> "Tail":
        """Each `group` of rows counts as one observation."""
        ordered = np.sort(scores)
        start, middle = np.quantile(ordered, [0.8, 0.95])
        if middle > start:
            ordered = ordered[ordered <= start + 3 * (middle - start) / math.log(4) * math.log(len(ordered) / WILD)]
        count = len(ordered)
        # Ranks are trusted while enough rows lie beyond them. The rest give the tail its scale.
        beyond = min(max(count // 100, round(12 * group)), count // 2)
        knots = np.unique(ordered[count - np.geomspace(count, beyond + 1, KNOTS).round().astype(int)])
        excess = ordered[ordered > knots[-1]] - knots[-1]
        scale = float(excess.mean()) if len(excess) else 1e-3 * (1 + abs(knots[-1]))
        return cls(
            knots, np.log((count + 1) / (count - ordered.searchsorted(knots))), scale, max(len(excess) / group, 1)
        )

    def __call__(self, scores: Floats) -> Floats:
        """An exponential tail of uncertain scale is Lomax's. Below the first knot, scores still keep their order."""
        above = self.exceedances * np.log1p((scores - self.scores[-1]).clip(0) / self.scale / self.exceedances)
        below = 1 + (self.scores[0] - scores).clip(0) / self.scale
        return np.interp(scores, self.scores, self.surprises) / below + above


@dataclass(frozen=True)
class Neighbourhood:
    """How far a row lies from the model's own draws: all of them, or for a conditional model those at its context."""

    space: Space
    references: Floats
    """Draws from the proposal, as its variables, so that the file holds no real row."""
    count: int
    skipped: int
    """It averages over the nearest `count` but for the very nearest `skipped`."""

    def squared_distances(self, density: Density, rows: Floats) -> Floats:
        variables = density.proposal.wiring.variables
        if density.schema.given_variables.any():
            parts = chunks(rows.shape[1], max(1, density.proposal.round_size // CONTEXT_DRAWS))
            return np.concatenate([self._within_contexts(density, rows[:, part]) for part in parts])
        points, references = (self.space.points(variables, each) for each in (rows, self.references))
        return np.sort(nearest_distances(points, references, self.count))[:, self.skipped :].mean(1) ** 2

    def _within_contexts(self, density: Density, rows: Floats) -> Floats:
        """Each number is in units of its context's own spread on that side of the median."""
        variables, shape = density.proposal.wiring.variables, (-1, rows.shape[1], CONTEXT_DRAWS)
        uniforms = quasi_random(density.targets, CONTEXT_DRAWS, 0)[:-2]
        draws = density.propose(rows.repeat(CONTEXT_DRAWS, 1), np.tile(uniforms, rows.shape[1]))
        own, others = (np.nan_to_num(self.space.scaled(variables, each)) for each in (rows, draws))
        others = others.reshape(len(own), *shape[1:])
        low, middle, high = np.quantile(others, [0.025, 0.5, 0.975], axis=-1, keepdims=True)

        def standard(numbers: Floats) -> Floats:
            spread = np.where(numbers < middle, middle - low, high - middle)
            return 2 * (numbers - middle) / np.where(spread > 0, spread, 1.0)

        corners = self.space.corners(variables, rows)
        squares = np.square(
            corners[..., None] - self.space.corners(variables, draws).reshape(len(corners), *shape[1:])
        ).sum(0)
        squares += np.square(standard(own[..., None]) - standard(others)).sum(0)
        return np.sqrt(np.partition(squares, CONTEXT_NEIGHBOURS, axis=1)[:, :CONTEXT_NEIGHBOURS]).mean(1) ** 2


@dataclass(frozen=True)
class Combined:
    """The harmonic mean (Wilson, 2019) of a row's tail probabilities by distance, by density and by novel cells."""

    neighbourhood: Neighbourhood
    by_distance: Tail
    by_density: Tail | None
    novelty: Floats
    """For each column, minus the log of the chance that an ordinary row has a novel cell there."""

    def scores(self, density: Density, values: Floats) -> Floats:
        rows, weight = density.schema.reduce(values), DENSITY_WEIGHT * (self.by_density is not None)
        parts = [self.by_distance(self.neighbourhood.squared_distances(density, rows)) + math.log1p(-weight)]
        if self.by_density is not None:
            parts.append(self.by_density(-density.log_proposal(rows)) + math.log(weight))
        return logsumexp([*parts, *np.where(novel_cells(density, values), self.novelty[:, None], -np.inf)], 0)


@dataclass(frozen=True)
class ByDensity:
    """All that a file of format version 1 has: a score's rank among held-out rows', with an exponential tail below."""

    calibration: Floats

    def scores(self, density: Density, values: Floats) -> Floats:
        known, scores = self.calibration, density.log_prob(values)
        ranks = (1 + known.searchsorted(scores, side="right")) / (1 + len(known))
        lowest = known[: max(2, len(known) // 10)]
        # The median, since the calibration rows may hold wild ones of their own.
        scale = max(float(np.median(lowest[-1] - lowest)) / math.log(2), 1.0)
        return (known[0] - scores).clip(0) / scale - np.log(ranks)


Ranking = Combined | ByDensity
