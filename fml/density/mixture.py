"""The proposal's Gaussian mixture member, which wins on clear clusters and on tables with little structure."""

import math
from operator import itemgetter

import torch
from torch import Tensor, nn

from fml.density.piecewise import PiecewiseLinear
from fml.density.tensors import TensorModule
from fml.proposals.base import pick
from fml.proposals.clusters import seed_clusters

SIZES = (1, 2, 4, 8, 16, 32)
HOPELESS = 0.3  # Nats behind the best, at which a view is abandoned.
FAR = 1e12  # Its square, whitened, is still finite in single precision.


class GaussianMixture(TensorModule):
    """Triangular precision factors make the leading columns' marginal, and so conditionals, free."""

    log_weights: Tensor  # (components, 1)
    means: Tensor  # (components, columns, 1)
    whitening: Tensor  # (components, columns, columns)

    def forward(self, coordinates: Tensor, given: int) -> Tensor:
        """The log density of the columns after the first `given`, conditional on those."""
        joint = self.log_joint(coordinates).logsumexp(0)
        return joint - self.log_joint(coordinates[:given]).logsumexp(0) if given else joint

    def log_joint(self, leading: Tensor) -> Tensor:
        """log p(component, leading columns), shaped (components, n)."""
        columns = len(leading)
        whitening = self.whitening[:, :columns, :columns]
        standard = torch.addmm(
            -(whitening @ self.means[:, :columns]).flatten(0, 1), whitening.flatten(0, 1), leading
        ).view(len(whitening), columns, leading.shape[1])
        log_scale = whitening.diagonal(dim1=1, dim2=2).log().sum(1, keepdim=True)
        return self.log_weights + log_scale - (standard.square_().sum(1) + columns * math.log(2 * math.pi)) / 2

    def sample(self, context: Tensor, uniforms: Tensor) -> Tensor:
        """Coordinates (columns, n) from contexts (given, n) and uniforms (2, targets, n)."""
        given = len(context)
        chosen = pick(self.log_joint(context), uniforms[0, 0])
        coordinates = torch.cat([context, torch.special.ndtri(uniforms[1])])
        for component, (mean, whitening) in enumerate(zip(self.means, self.whitening, strict=True)):
            rows = (chosen == component).nonzero()[:, 0]
            standard = coordinates[given:, rows] - whitening[given:, :given] @ (context[:, rows] - mean[:given])
            offset = torch.linalg.solve_triangular(whitening[given:, given:], standard, upper=False)
            coordinates[given:, rows] = mean[given:] + offset
        return coordinates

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


class MixtureMember(nn.Module):
    """A Gaussian mixture in one view of the coordinates."""

    def __init__(self, view: PiecewiseLinear, gaussians: GaussianMixture) -> None:
        super().__init__()
        self.view, self.gaussians = view, gaussians

    def forward(self, coordinates: Tensor, given: int) -> Tensor:
        values, slopes = self.view(coordinates)
        return self.gaussians(values.clamp(-FAR, FAR), given) + slopes[given:].log().sum(0)

    def sample(self, context: Tensor, uniforms: Tensor) -> Tensor:
        given = len(context)
        values = self.gaussians.sample(self.view(context, slice(given))[0].clamp(-FAR, FAR), uniforms)
        return torch.cat([context, self.view.inverse(values[given:], slice(given, None))])

    def refine(self, coordinates: Tensor, observations: float) -> None:
        self.gaussians = self.gaussians.refined(self.view(coordinates)[0], observations, 5)


def select_mixture(
    views: list[PiecewiseLinear],
    coordinates: Tensor,
    held_out: Tensor,
    given: int,
    observations: float,
    rng: torch.Generator,
) -> MixtureMember:
    """Double the number of components in each view for as long as the held-out rows gain."""
    candidates: list[tuple[float, MixtureMember]] = []
    for size in SIZES:
        if size > 1 and observations < 4 * size * len(coordinates):
            break
        for view in views:
            values = view(coordinates)[0]
            start = _maximise(values, seed_clusters(values.T.cpu().contiguous(), size, rng).to(values), observations)
            member = MixtureMember(view, start if size == 1 else start.refined(values, observations, 25))
            candidates.append((float(member(held_out, given).mean()), member))
        score, best = max(candidates, key=itemgetter(0))
        if size >= 4:
            views = [
                view for view, (own, _) in zip(views, candidates[-len(views) :], strict=True) if own > score - HOPELESS
            ]
        if size >= 4 * len(best.gaussians.means) or not views:
            break
    return best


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
    return GaussianMixture(log_weights=(mass / mass.sum()).log(), means=means, whitening=whitening.float())
