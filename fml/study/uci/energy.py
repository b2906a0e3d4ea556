"""The paper's potential and proposal for tables, shared by FML, NCE and DDE."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution, constraints

from fml.data.uci import Floats
from fml.density.mixture import GaussianMixture
from fml.networks import mlp
from fml.study.uci.prepare import Arrays

TAIL_VARIANCE_FACTOR = 2.0
DEFENSIVE_SHARE = 0.1


class MixtureProposal(Distribution):
    """A Gaussian mixture as a torch distribution, several times faster than `MixtureSameFamily`."""

    support = constraints.real_vector

    def __init__(self, weights: Floats, means: Floats, covariances: Floats, device: torch.device) -> None:
        super().__init__(event_shape=torch.Size([means.shape[1]]), validate_args=False)
        self.mixture = GaussianMixture(
            log_weights=torch.tensor(np.log(weights)).unsqueeze(-1),
            means=torch.tensor(means).unsqueeze(-1),
            whitening=torch.tensor(np.linalg.inv(np.linalg.cholesky(covariances))).tril(),
        ).to(device, torch.float32)

    def sample(self, sample_shape: "torch.Size | list[int] | tuple[int, ...]" = ()) -> Tensor:
        count, means = torch.Size(sample_shape).numel(), self.mixture.means
        uniforms = torch.rand(2, *self.event_shape, count, device=means.device).clamp_min(1e-7)
        return self.mixture.sample(means.new_empty(0, count), uniforms).T.reshape(*sample_shape, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.mixture(value.T, given=0)


class TailedPotential(nn.Module):
    """Three ReLU layers of 64 units, plus a wide Gaussian's energy, without which Z need not be finite."""

    def __init__(self, rows: Floats, device: torch.device) -> None:
        super().__init__()
        self.network = mlp(rows.shape[1], (64, 64, 64), 1, nn.ReLU).to(device)
        self.tails = MixtureProposal(np.ones(1), *_tails(rows), device)

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(rows).squeeze(-1) - self.tails.log_prob(rows)


def defensive_proposal(mixture: Arrays, rows: Floats, device: torch.device) -> MixtureProposal:
    """The fitted mixture plus a share of the potential's tails, so that no region escapes the draws."""
    mean, covariance = _tails(rows)
    return MixtureProposal(
        np.append((1 - DEFENSIVE_SHARE) * mixture["weights"], DEFENSIVE_SHARE),
        np.concatenate([mixture["means"], mean]),
        np.concatenate([mixture["covariances"], covariance]),
        device,
    )


def _tails(rows: Floats) -> tuple[Floats, Floats]:
    return rows.mean(0)[None], TAIL_VARIANCE_FACTOR * np.atleast_2d(np.cov(rows.T))[None]
