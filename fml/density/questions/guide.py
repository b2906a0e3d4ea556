"""A second proposal for unknown numbers that later columns pin down, where drawing them in order would miss.

It starts as the conditional of the linear regressions under the networks, and then follows each row's weighted draws.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, logit

from fml.density.arrays import Flags, Floats, Indices
from fml.density.bounds import outside
from fml.density.proposal.blend import Proposal
from fml.density.questions.query import Plan
from fml.density.variables.body import POINT_WIDTH
from fml.density.variables.variable import Variable

SCALE = 1.15 * math.sqrt(3) / math.pi  # Of logistic noise that is a little wider than a unit normal.
FOLLOWED_SHARE = 0.08  # Weights are tempered until they are worth this share of the draws.


@dataclass(frozen=True)
class Guide:
    """For each row, a normal over the coordinates of its guided variables, which are padded with -1."""

    variables: Indices  # (n, most)
    means: Floats  # (n, most)
    covariances: Floats  # (n, most, most)

    @classmethod
    def initial(cls, proposal: Proposal, plan: Plan) -> "Guide":
        wiring, bodies = proposal.wiring, np.array(proposal.wiring.bodies, np.int64)
        own = [wiring.variables[j] for j in bodies]
        whitening, offsets = (
            part[0, 0].double().cpu().numpy() for part in (proposal.ensemble.whitening, proposal.ensemble.offsets)
        )
        unknown, count = plan.drawn[bodies], plan.drawn.shape[1]
        plain = [
            (each.states == 1) | (plan.present[j] & (each.states == 2) & (each.missing_share > 0))
            for j, each in zip(bodies, own, strict=True)
        ]
        guided = unknown & np.reshape(plain, unknown.shape).astype(bool)
        # Guided numbers come first, then the other unknown ones, which are integrated out.
        order = np.argsort(2 - unknown.astype(int) - guided, 0, kind="stable")[: unknown.sum(0).max()].T
        inside = np.take_along_axis(unknown.T, order, 1)
        known = np.reshape(
            [each.encode(plan.rows[j]).centres[0] for j, each in zip(bodies, own, strict=True)], unknown.shape
        )
        pulls = -whitening.T @ (whitening @ np.where(unknown, 0, known.clip(-8, 8)) + offsets)
        precisions = (whitening.T @ whitening)[order[:, :, None], order[:, None, :]]
        covariances = np.linalg.inv(
            np.where(inside[:, :, None] & inside[:, None, :], precisions, np.eye(order.shape[1]))
        )
        means = (covariances @ (np.take_along_axis(pulls.T, order, 1) * inside)[..., None])[..., 0]
        most = guided.sum(0).max()
        variables = np.where(np.take_along_axis(guided.T, order, 1), bodies[order], -1).reshape(count, -1)[:, :most]
        return cls(variables, means[:, :most], covariances[:, :most, :most])

    @classmethod
    def joined(cls, guides: list["Guide"]) -> "Guide":
        return cls(
            *map(np.concatenate, zip(*((each.variables, each.means, each.covariances) for each in guides), strict=True))
        )

    def take(self, rows: Flags | Indices) -> "Guide":
        return Guide(self.variables[rows], self.means[rows], self.covariances[rows])

    def mask(self, size: int) -> Flags:
        """(variables, n)."""
        return (self.variables == np.arange(size)[:, None, None]).any(-1)

    def walk(self, variables: list[Variable], rows: Floats, uniforms: Floats | None) -> tuple[Floats, Floats, Floats]:
        """`rows`, (variables, n, draws), with the guided cells drawn if there are `uniforms`.

        Also their log probability, which is -inf outside their bounds, and their coordinates, (n, most, draws).
        """
        rows, factors = rows.copy(), np.linalg.cholesky(self.covariances)
        noise, total = np.zeros((*self.means.shape, rows.shape[2])), np.zeros(rows.shape[1:])
        for k in range(self.means.shape[1]):
            means = self.means[:, k, None] + (factors[:, k, None] @ noise)[:, 0]
            for j in np.unique(self.variables[:, k][self.variables[:, k] >= 0]).tolist():
                own, body = self.variables[:, k] == j, variables[j].body
                assert body is not None
                deviation = factors[own, k, k, None]
                if uniforms is not None:
                    rows[j, own] = body.grid.snap(
                        body.warp.inverse(means[own] + SCALE * deviation * logit(uniforms[j, own]))
                    )
                centres, widths = body.cells(rows[j, own])
                noise[own, k], halves = (centres - means[own]) / deviation, widths / deviation / SCALE / 2
                masses = log_expit(halves + noise[own, k] / SCALE) + log_expit(halves - noise[own, k] / SCALE)
                masses += np.log(-np.expm1(-2 * halves) / (1.0 if body.grid.step else POINT_WIDTH))
                total[own] += np.where(outside(rows[j, own], body.bounds, body.grid), -np.inf, masses)
        return rows, total, self.means[..., None] + factors @ noise

    def following(self, coordinates: Floats, log_weights: Floats) -> "Guide":
        """Moved towards the weighted draws, as far as their number warrants."""
        relative = np.nan_to_num(log_weights - log_weights.max(1, keepdims=True).clip(-1e300), neginf=-1e300)
        weights = np.zeros_like(relative)
        for power in 2.0 ** np.arange(-8, 1):
            tempered = np.exp(power * relative)
            tempered /= tempered.sum(1, keepdims=True).clip(1e-300)
            enough = (tempered**2).sum(1) * FOLLOWED_SHARE * relative.shape[1] < 1
            weights = np.where(enough[:, None] | (power == 2.0**-8), tempered, weights)
        worth = weights.sum(1) / (weights**2).sum(1).clip(1e-300)
        means = (coordinates.clip(-30, 30) @ weights[..., None])[..., 0]
        centred = (coordinates.clip(-30, 30) - means[..., None]) * np.sqrt(weights)[:, None]
        trust = (worth / (worth + 2 + 2 * (self.variables >= 0).sum(1)))[:, None, None]
        covariances = trust * centred @ centred.swapaxes(1, 2) + (1 - trust) * self.covariances
        return Guide(self.variables, np.where(worth[:, None] > 0, means, self.means), covariances)
