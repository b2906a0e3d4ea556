"""A mixture of multivariate t distributions, fitted by EM. It suits separated modes, which are hard for a network."""

import math

import torch
from torch import Generator, Tensor
from torch.distributions import Chi2

from fml.proposals.base import Proposal, pick
from fml.proposals.clusters import seed_clusters
from fml.randomness import DrawingFrom, normal, uniform

DEGREES = (3.0, 6.0, 15.0, 50.0, 300.0)
GUARD_DEGREES, GUARD_SHARE = 2.0, 0.05
"""Each component gives this share of its mass to a copy with heavy tails."""
SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
MAX_COST = 8.0  # In nats a point. A mixture that overfits by more is of no use as a proposal.


class StudentMixture(Proposal):
    """For a domain whose axes are all lines. `factors` are Cholesky factors, (components, axes, axes).

    With `tied`, all components have one shape, which few points can estimate even for many modes in many columns.
    """

    def __init__(self, log_shares: Tensor, means: Tensor, factors: Tensor, degrees: float, tied: bool) -> None:
        super().__init__()
        self.log_shares, self.means, self.factors, self.degrees = log_shares, means, factors, degrees
        self.tied = tied
        identity = torch.eye(means.shape[1], dtype=means.dtype, device=means.device)
        self.whitening = torch.linalg.solve_triangular(factors, identity, upper=False)
        self.offsets = (log_shares + self.whitening.diagonal(dim1=1, dim2=2).log().sum(1)).unsqueeze(-1)

    @classmethod
    def select(cls, points: Tensor, effective: float, rng: Generator) -> "StudentMixture":
        """Double the number of components while Akaike's criterion gains, for `effective` independent points."""
        weights, axes = points.new_full((len(points),), 1 / len(points)), points.shape[1]
        standard = (points - points.mean(0)) / points.std(0).clamp_min(1e-30)
        candidates: list[tuple[float, StudentMixture]] = []
        shape = axes * (axes + 1) / 2
        for size in SIZES:
            masses, scores = seed_clusters(standard, size, rng) * weights, []
            for tied in (False, True) if size > 1 else (False,):
                cost = (size * (axes + 1) + (1 if tied else size) * shape) / effective
                if size == 1 or cost < MAX_COST:
                    start = _maximise(points, masses, 1.0, effective, DEGREES[2], tied)
                    mixture = start.refined(points, weights, effective, 3)
                    scores.append(float(mixture.score(points).mean()) - cost)
                    candidates.append((scores[-1], mixture))
            if max(scores, default=-math.inf) < max(score for score, _ in candidates) - 1:
                break
        return max(candidates, key=lambda candidate: candidate[0])[1]

    def refined(self, points: Tensor, weights: Tensor, effective: float, iterations: int) -> "StudentMixture":
        """After steps of EM on weighted points. The weights sum to one."""
        mixture, axes = self, points.shape[1]
        for _ in range(iterations):
            distances = mixture._distances(points)
            responsibilities = (mixture.offsets + _log_t(distances, mixture.degrees, axes)).softmax(0)
            own = distances.gather(0, responsibilities.argmax(0, keepdim=True))[0]
            precisions = (mixture.degrees + axes) / (mixture.degrees + distances)
            degrees = max(DEGREES, key=lambda candidate: float(weights @ _log_t(own, candidate, axes)))
            mixture = _maximise(points, responsibilities * weights, precisions, effective, degrees, self.tied)
        return mixture

    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        chosen = pick(self.log_shares.unsqueeze(-1), uniform(rng, count))
        degrees = torch.where(uniform(rng, count) < GUARD_SHARE, GUARD_DEGREES, self.degrees)
        with DrawingFrom(rng):
            stretch = (degrees / Chi2(degrees).sample()).sqrt().unsqueeze(-1)
        points = (stretch * normal(rng, count, self.means.shape[1])).double()
        for component, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            index = (chosen == component).nonzero()[:, 0]
            points[index] = torch.addmm(mean, points[index], factor.T)
        return points, self.score(points)

    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        distances, axes = self._distances(points), points.shape[1]
        body = _log_t(distances, self.degrees, axes) + math.log(1 - GUARD_SHARE)
        guard = _log_t(distances, GUARD_DEGREES, axes) + math.log(GUARD_SHARE)
        return (torch.stack([body, guard]) + self.offsets).logsumexp((0, 1))

    def _distances(self, points: Tensor) -> Tensor:
        """Squared, in each component's own metric: (components, n)."""
        whitened = torch.baddbmm(
            -self.whitening @ self.means.unsqueeze(-1), self.whitening, points.T.expand(len(self.means), -1, -1)
        )
        return whitened.square().sum(1)


def _log_t(distances: Tensor, degrees: float, axes: int) -> Tensor:
    constant = math.lgamma((degrees + axes) / 2) - math.lgamma(degrees / 2) - axes / 2 * math.log(degrees * math.pi)
    return constant - (degrees + axes) / 2 * (distances / degrees).log1p()


def _maximise(
    points: Tensor, masses: Tensor, precisions: Tensor | float, effective: float, degrees: float, tied: bool
) -> StudentMixture:
    """The M step, for points worth `effective` independent ones. A small component borrows the others' shape."""
    axes, shares, pull = points.shape[1], masses.sum(1) + 1e-12, masses * precisions
    means = (pull @ points + 1e-12 * points[0]) / (pull.sum(1, keepdim=True) + 1e-12)
    scatter = torch.stack([(points - mean).T * own @ (points - mean) for mean, own in zip(means, pull, strict=True)])
    pooled = scatter.sum(0)
    pooled = pooled + (1e-10 * pooled.diagonal() + 1e-15 * points[0].square() + 1e-60).diag()
    borrowed = 1e6 if tied else (axes + 2) / effective
    covariances = (scatter + borrowed * pooled) / (shares + borrowed)[:, None, None]
    kept = shares > 0.05 / effective
    return StudentMixture(
        shares[kept].log().log_softmax(0), means[kept], torch.linalg.cholesky(covariances[kept]), degrees, tied
    )
