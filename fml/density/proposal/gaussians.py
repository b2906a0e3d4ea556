"""A mixture of Gaussians with triangular precision factors, which make each component autoregressive."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from fml.proposals.clusters import seed_clusters


@dataclass(frozen=True)
class GaussianMixture:
    log_weights: Tensor  # (components, 1)
    means: Tensor  # (components, columns, 1)
    whitening: Tensor  # (components, columns, columns)

    @classmethod
    def fit(cls, coordinates: Tensor, size: int, observations: float, rng: Generator) -> "GaussianMixture":
        start = _maximise(coordinates, seed_clusters(coordinates.T.contiguous(), size, rng), observations)
        return start if size == 1 else start.refined(coordinates, observations, 25)

    @property
    def precisions(self) -> Tensor:
        """Of each column given the earlier ones, (components, columns, 1)."""
        return self.whitening.diagonal(dim1=1, dim2=2).unsqueeze(-1)

    def standardised(self, coordinates: Tensor) -> Tensor:
        """Each component's residuals, (components, columns, n)."""
        offsets, weights = -(self.whitening @ self.means).flatten(0, 1), self.whitening.flatten(0, 1)
        return torch.addmm(offsets, weights, coordinates).unflatten(0, self.means.shape[:2])

    def log_joint(self, coordinates: Tensor) -> Tensor:
        """log p(component, row), shaped (components, n)."""
        squares = self.standardised(coordinates).square().sum(1)
        return (
            self.log_weights + self.precisions.log().sum(1) - (squares + len(coordinates) * math.log(2 * math.pi)) / 2
        )

    def refined(self, coordinates: Tensor, observations: float, iterations: int) -> "GaussianMixture":
        """Expectation-maximisation from this mixture."""
        mixture, previous = self, -math.inf
        for _ in range(iterations):
            log_joint = mixture.log_joint(coordinates)
            evidence = log_joint.logsumexp(0)
            if (current := float(evidence.mean())) < previous + 2e-3:
                break
            responsibilities = (log_joint - evidence).clamp_min_(-30).exp_()
            mixture, previous = _maximise(coordinates, responsibilities, observations), current
        return mixture


def _maximise(coordinates: Tensor, responsibilities: Tensor, observations: float) -> GaussianMixture:
    """The maximisation step. A component with few rows for its size borrows the others' covariance."""
    columns, count = coordinates.shape
    mass = responsibilities.sum(1, keepdim=True) + 1e-6
    means = (responsibilities @ coordinates.T / mass).unsqueeze(-1)
    centred = (coordinates - means).mul_(responsibilities.sqrt().unsqueeze(1))
    scatter = (centred @ centred.mT).double()
    identity = torch.eye(columns, dtype=scatter.dtype, device=scatter.device)
    own_rows = mass.unsqueeze(-1) * observations / count
    prior_mass = count / observations * (2 * columns / own_rows).clamp_max(1) ** 4
    pooled = scatter.sum(0) / count
    prior = pooled + min(1.0, (columns / observations) ** 2) * identity
    covariance = (scatter + prior_mass * prior) / (mass.unsqueeze(-1) + prior_mass)
    covariance += 1e-5 * covariance * identity + 1e-8 * identity
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), identity, upper=False)
    return GaussianMixture((mass / mass.sum()).log(), means, whitening.float())
