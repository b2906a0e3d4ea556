"""Ways to fit an energy without knowing its normaliser. Each is a loss on a batch of data."""

import math
import zlib

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from fml.energy.hamiltonian import adapted, evaluate, hamiltonian_step
from fml.energy.proposal import Proposal, ProposalStream, energies_of, log_weights_of
from fml.fenchel import fenchel_bound, log_mean_exp
from fml.runtime import require_counts
from fml.training import Update

DUAL_RATE_FACTOR = 20  # The paper's ratio of learning rates: the dual must keep up with log Z.


class Objective(nn.Module):
    """An energy, its data and its proposal. A subclass's keyword arguments are options of `fit_energy`."""

    def __init__(self, energy: nn.Module, data: Tensor, stream: ProposalStream, batch_size: int) -> None:
        super().__init__()
        self.energy, self.data, self.stream, self.batch_size = energy, data, stream, batch_size

    @property
    def proposal(self) -> Proposal:
        return self.stream.proposal

    @property
    def learned_log_partition(self) -> float | None:
        return None

    def loss(self, step: int) -> Tensor:
        raise NotImplementedError

    def parameter_groups(self, learning_rate: float) -> list[dict[str, object]]:
        return [{"params": self.energy.parameters(), "lr": learning_rate}]

    def other_updates(self, learning_rate: float) -> list[Update]:
        return []

    def batch(self) -> Tensor:
        if len(self.data) <= self.batch_size:
            return self.data
        return self.data[torch.randint(len(self.data), (self.batch_size,), device=self.data.device)]

    def energies(self, data: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """One pass over both, so that batch statistics cannot tell data from draws."""
        values = energies_of(self.energy, torch.cat([data, draws]))
        return values[: len(data)], values[len(data) :]

    def contrast(self) -> tuple[Tensor, Tensor]:
        """Energies of a batch of data, and log importance weights of a batch of proposal draws."""
        draws, log_probs = self.stream()
        data_energies, draw_energies = self.energies(self.batch(), draws)
        return data_energies, (-draw_energies - log_probs).masked_fill(log_probs.isneginf(), -math.inf)

    def extra_repr(self) -> str:
        options = {name: value for name, value in vars(self).items() if type(value) in (int, float)}
        return f"{options}, data={zlib.crc32(self.data.double().cpu().numpy().tobytes())}"


class DualObjective(Objective):
    """An objective that learns log Z as a parameter, started from an importance-sampling estimate."""

    def __init__(self, energy: nn.Module, data: Tensor, stream: ProposalStream, batch_size: int) -> None:
        super().__init__(energy, data, stream, batch_size)
        self.dual = nn.Parameter(log_mean_exp(log_weights_of(energy, *self.proposal.sample(8192))))

    @property
    def learned_log_partition(self) -> float:
        return self.dual.item()

    def parameter_groups(self, learning_rate: float) -> list[dict[str, object]]:
        dual = {"params": [self.dual], "lr": DUAL_RATE_FACTOR * learning_rate}
        return [*super().parameter_groups(learning_rate), dual]


class FenchelMiniMax(DualObjective):
    """E_data ψ + b + E_q[exp(-ψ - b) / q] - 1, whose minimum over b is the negative log-likelihood.

    The first `dual_warmup` steps move b alone.
    """

    def __init__(
        self,
        energy: nn.Module,
        data: Tensor,
        stream: ProposalStream,
        batch_size: int,
        *,
        dual_warmup: int = 0,
    ) -> None:
        super().__init__(energy, data, stream, batch_size)
        require_counts(0, dual_warmup=dual_warmup)
        self.dual_warmup = dual_warmup

    def loss(self, step: int) -> Tensor:
        with torch.set_grad_enabled(step >= self.dual_warmup):
            data_energies, log_weights = self.contrast()
        return data_energies.mean() + fenchel_bound(log_weights, self.dual)


class NaiveMonteCarlo(Objective):
    """E_data ψ + log of the batch's average weight. Jensen's inequality biases it low."""

    def loss(self, step: int) -> Tensor:
        data_energies, log_weights = self.contrast()
        return data_energies.mean() + log_mean_exp(log_weights)


class NoiseContrastive(DualObjective):
    """Logistic regression of data against proposal draws (Gutmann and Hyvärinen, 2010)."""

    def __init__(self, energy: nn.Module, data: Tensor, stream: ProposalStream, batch_size: int) -> None:
        super().__init__(energy, data, stream, batch_size)
        with torch.no_grad():
            self.data_log_probs = torch.cat([self.proposal.log_prob(part) for part in data.split(8192)])

    def loss(self, step: int) -> Tensor:
        index = torch.randint(len(self.data), (self.batch_size,), device=self.data.device)
        draws, log_probs = self.stream()
        data_energies, draw_energies = self.energies(self.data[index], draws)
        noise_ratio = len(draws) / len(index)
        offset = self.dual + math.log(noise_ratio)
        data_logits = -data_energies - self.data_log_probs[index] - offset
        draw_logits = (-draw_energies - log_probs - offset).masked_fill(log_probs.isneginf(), -math.inf)
        return softplus(-data_logits).mean() + noise_ratio * softplus(draw_logits).mean()


class ScoreMatching(Objective):
    """Σ_j E_data[h_j (∂_j ψ)² / 2 - ∂_j (h_j ∂_j ψ)] (Hyvärinen, 2005 and 2007).

    h_j is 1, except that it falls to 0 at an edge of the proposal's support. Without that, the estimate
    would be inconsistent for a density that does not vanish there.
    """

    def __init__(self, energy: nn.Module, data: Tensor, stream: ProposalStream, batch_size: int) -> None:
        super().__init__(energy, data, stream, batch_size)
        self.low, self.high = self.proposal.bounds()
        self.margin = edge_margin(data)

    def loss(self, step: int) -> Tensor:
        rows = self.batch().clone().requires_grad_()
        (gradient,) = torch.autograd.grad(energies_of(self.energy, rows).sum(), rows, create_graph=True)
        weighted = gradient * edge_weights(rows, self.low, self.high, self.margin)
        divergence = sum(
            (torch.autograd.grad((weighted * direction).sum(), rows, create_graph=True)[0] * direction).sum(-1)
            for direction in self.directions(rows)
        )
        return ((weighted * gradient).sum(-1) / 2 - divergence).mean()

    def directions(self, rows: Tensor) -> Tensor:
        return torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)


class SlicedScoreMatching(ScoreMatching):
    """Score matching with the divergence estimated along one random direction per row (Song et al., 2019)."""

    def directions(self, rows: Tensor) -> Tensor:
        return (2 * torch.randint_like(rows, 2) - 1).unsqueeze(0)


def edge_margin(data: Tensor) -> Tensor:
    return data.std(0, correction=0).clamp_min(1e-12) / 2


def edge_weights(rows: Tensor, low: Tensor, high: Tensor, margin: Tensor) -> Tensor:
    """1 further than `margin` from the edges of the box [low, high], falling linearly to 0 at them."""
    return torch.minimum(torch.minimum(rows - low, high - rows), margin) / margin


class ContrastiveDivergence(Objective):
    """E_data ψ - E ψ(x'), with x' after `langevin_steps` Metropolised Langevin steps from the data.

    The step size adapts itself (Hinton, 2002; Roberts and Rosenthal, 1998).
    """

    step_size: Tensor

    def __init__(
        self,
        energy: nn.Module,
        data: Tensor,
        stream: ProposalStream,
        batch_size: int,
        *,
        langevin_steps: int = 10,
    ) -> None:
        super().__init__(energy, data, stream, batch_size)
        require_counts(langevin_steps=langevin_steps)
        self.langevin_steps = langevin_steps
        self.scale = data.std(0, correction=0).clamp_min(1e-12).diag()
        self.low, self.high = self.proposal.bounds()
        self.register_buffer("step_size", torch.tensor(0.3, dtype=torch.float64))

    def potential(self, rows: Tensor) -> Tensor:
        outside = ((rows < self.low) | (rows > self.high)).any(-1)
        return energies_of(self.energy, rows).masked_fill(outside, math.inf)

    def loss(self, step: int) -> Tensor:
        data, terms, step_size = self.batch(), [self.potential], float(self.step_size)
        chains, acceptance = evaluate(terms, data), 0.0
        for _ in range(self.langevin_steps):
            chains, accepted = hamiltonian_step(terms, data.new_ones(1), chains, step_size, 1, self.scale)
            acceptance += accepted / self.langevin_steps
        self.step_size.fill_(adapted(step_size, acceptance, target=0.574))
        data_energies, chain_energies = self.energies(data, chains.rows)
        return data_energies.mean() - chain_energies.mean()
