"""A deep auto-encoding Gaussian mixture (Zong et al., 2018), whose Gaussians are particles."""

import copy

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional

from fml.networks import mlp
from fml.samplers.stein import with_stein_step
from fml.training import Update, adam, cosine, train

HIDDEN, CODE, BATCH_SIZE = (60, 30, 10), 3, 512
ENERGY_WEIGHT = 0.1
PRETRAINING_RATE, MIXTURE_RATE = 3e-3, 1e-2
JOINT_RATE = 1e-4  # The auto-encoder's, beside the mixture. A faster one scatters the scores and raises none.


class DeepMixture(nn.Module):
    """A row's code is the auto-encoder's one number, and the relative distance and cosine to its reconstruction."""

    means: nn.Parameter
    factors: nn.Parameter
    min_scale: float
    """Most rows are exact repeats, onto which a component would otherwise shrink without limit."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.encoder, self.decoder = mlp(columns, HIDDEN, 1, nn.Tanh), mlp(1, HIDDEN[::-1], columns, nn.Tanh)

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The codes, and the squared errors of reconstruction."""
        latent = self.encoder(rows)
        copies = self.decoder(latent)
        errors = (rows - copies).norm(dim=1)
        relative = errors / rows.norm(dim=1).clamp_min(1e-6)
        return torch.stack([latent[:, 0], relative, functional.cosine_similarity(rows, copies)], 1), errors.square()

    def energy(self, codes: Tensor, alpha: float = 0.0) -> Tensor:
        """Minus the log density under the mixture, up to a constant."""
        means = with_stein_step(self.means, alpha) if alpha else self.means
        covariances = self.factors @ self.factors.mT + self.min_scale**2 * torch.eye(CODE, device=codes.device)
        normals = torch.distributions.MultivariateNormal(means, covariances, validate_args=False)
        return -normals.log_prob(codes.unsqueeze(1)).logsumexp(1)

    def place_gaussians(self, rows: Tensor, components: int, min_scale: float) -> None:
        """One on each k-means cluster of the codes, as wide as all of them."""
        codes = self.encode(_batch(rows, 20_000))
        clusters = KMeans(components, n_init=4, random_state=int(torch.randint(2**31, ()))).fit(codes.cpu().numpy())
        self.means, self.min_scale = nn.Parameter(codes.new_tensor(clusters.cluster_centers_)), min_scale
        self.factors = nn.Parameter(codes.std(0).diag().repeat(components, 1, 1))

    @torch.no_grad()
    def encode(self, rows: Tensor) -> Tensor:
        return torch.cat([self(part)[0] for part in rows.split(4096)])


def pretrain(rows: Tensor, steps: int) -> DeepMixture:
    """The auto-encoder alone."""
    model = DeepMixture(rows.shape[1]).to(rows.device)
    update = Update(lambda step: model(_batch(rows))[1].mean(), adam(model.parameters(), PRETRAINING_RATE))
    train(model, [update], steps, schedule=cosine, progress=False)
    return model


def fit_deep_mixture(
    start: DeepMixture, rows: Tensor, alpha: float, steps: int, components: int = 4, min_scale: float = 0.02
) -> DeepMixture:
    model = copy.deepcopy(start)
    groups = [{"params": list(model.parameters()), "lr": JOINT_RATE}]
    model.place_gaussians(rows, components, min_scale)
    groups.append({"params": [model.means, model.factors], "lr": MIXTURE_RATE})

    def loss(step: int) -> Tensor:
        codes, errors = model(_batch(rows))
        return errors.mean() + ENERGY_WEIGHT * model.energy(codes, ENERGY_WEIGHT * alpha).mean()

    train(model, [Update(loss, adam(groups))], steps, schedule=cosine, progress=False)
    return model.requires_grad_(False)


def _batch(rows: Tensor, count: int = BATCH_SIZE) -> Tensor:
    return rows[torch.randint(len(rows), (count,), device=rows.device)]
