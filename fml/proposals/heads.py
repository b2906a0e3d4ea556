"""Heads: each turns a network's outputs for one cell into a normalised distribution of that cell.

Outputs are (columns, width, n) and cells are (columns, n). Rows come last, so that every slice is contiguous.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid, pad

from fml.proposals.base import pick
from fml.proposals.logistic import log_interval_mass, logistic_mixture_log_prob
from fml.randomness import uniform

COMPONENTS = 4
LOG_SCALE_LIMIT = 12.0
FARTHEST = 1e15  # In scales. No draw reaches this far.


class Head(ABC):
    linear: int
    """How many of the first outputs also read the earlier columns directly, past the hidden layer."""

    @abstractmethod
    def initial(self, cells: Tensor) -> Tensor:
        """Outputs, (columns, width), that roughly describe these cells."""

    @abstractmethod
    def log_prob(self, outputs: Tensor, cells: Tensor) -> Tensor: ...

    @abstractmethod
    def sample(self, outputs: Tensor, rng: Generator) -> Tensor: ...


class CategoricalHead(Head):
    """Levels 0 to `levels` - 1. The first has a logit of zero."""

    def __init__(self, levels: int) -> None:
        self.linear = levels - 1

    def initial(self, cells: Tensor) -> Tensor:
        levels = torch.arange(self.linear + 1, device=cells.device).unsqueeze(-1)
        log_counts = ((cells.unsqueeze(1) == levels).sum(-1) + 1.0).log()
        return log_counts[:, 1:] - log_counts[:, :1]

    def log_prob(self, outputs: Tensor, cells: Tensor) -> Tensor:
        if self.linear == 1:
            return logsigmoid(outputs[:, 0] * (2 * cells.float() - 1))
        return pad(outputs, (0, 0, 1, 0)).log_softmax(1).gather(1, cells.long().unsqueeze(1))[:, 0]

    def sample(self, outputs: Tensor, rng: Generator) -> Tensor:
        uniforms = uniform(rng, len(outputs), outputs.shape[-1])
        if self.linear == 1:
            return (uniforms < outputs[:, 0].sigmoid()).float()
        return pick(pad(outputs, (0, 0, 1, 0)), uniforms).float()


class LogisticHead(Head):
    """A mixture of logistics for cells of about unit scale, with a shift and a scale that all components share.

    At least `guard` of the mass goes to a Cauchy component, whose tails keep importance weights finite.
    """

    linear = 2

    def __init__(self, guard: float) -> None:
        self.guard = guard

    def initial(self, cells: Tensor) -> Tensor:
        """A few steps of EM for Gaussian components, which start far enough out to find a minor mode."""
        cells = cells[:, None, :2000].float().clamp(-8, 8)
        means = cells.quantile(cells.new_tensor([0.03, 0.3, 0.7, 0.97]), -1).permute(1, 0, 2)
        logits, variances = torch.zeros_like(means), torch.full_like(means, 0.3)
        for _ in range(8):
            shares = (logits - ((cells - means).square() / variances + variances.log()) / 2).softmax(1) + 1e-6
            masses = shares.sum(-1, keepdim=True)
            means, logits = (shares * cells).sum(-1, keepdim=True) / masses, (masses / cells.shape[-1] + 0.01).log()
            scatter = (shares * (cells - means).square()).sum(-1, keepdim=True)
            variances = (scatter + 5 * scatter.sum(1, keepdim=True) / cells.shape[-1]) / (masses + 5) + 1e-4
        logits, means, log_precisions = logits[..., 0], means[..., 0], 0.55 - variances[..., 0].log() / 2
        shared = means.new_tensor([0, 0, math.log(self.guard)]).expand(len(cells), 3)
        return torch.cat([shared, logits, means, log_precisions], 1)

    def log_prob(self, outputs: Tensor, cells: Tensor) -> Tensor:
        shift, log_scale, cauchy_share, components = self.parts(outputs)
        standard = ((cells.clamp(-1e30, 1e30).float() - shift) * (-log_scale).exp()).clamp(-FARTHEST, FARTHEST)
        targets = standard[:, None, None]
        logits, means, log_precisions = (part.unsqueeze(1) for part in components)
        body = logistic_mixture_log_prob(logits, means, log_precisions, targets, targets.new_zeros(()))
        # The Cauchy term has polynomial tails, so the sum cannot underflow and needs no logsumexp.
        cauchy = 1 / (math.pi * (1 + standard.square()))
        log_probs = (torch.lerp(body.clamp_min(-100).exp(), cauchy, cauchy_share) + 1e-44).log() - log_scale
        return log_probs.masked_fill(standard.abs() == FARTHEST, -1e30)

    def sample(self, outputs: Tensor, rng: Generator) -> Tensor:
        shift, log_scale, cauchy_share, (logits, means, log_precisions) = self.parts(outputs)
        choice, guarded, quantile = uniform(rng, 3, *shift.shape)
        chosen = pick(logits, choice).unsqueeze(1)
        body = means.gather(1, chosen)[:, 0] + quantile.logit() * (-log_precisions.gather(1, chosen)[:, 0]).exp()
        standard = torch.where(guarded < cauchy_share, (math.pi * (quantile - 0.5)).tan(), body)
        return shift + log_scale.exp() * standard

    def parts(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, tuple[Tensor, Tensor, Tensor]]:
        """The shift, log scale and Cauchy share; and the components' logits, means and log precisions."""
        shift, log_scale, cauchy, logits, means, log_precisions = outputs.split([1, 1, 1, *3 * [COMPONENTS]], 1)
        share = self.guard + (1 - self.guard) * cauchy[:, 0].sigmoid()
        log_scale = log_scale[:, 0].clamp(-LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)
        return shift[:, 0], log_scale, share, (logits, means, log_precisions.clamp(-4, LOG_SCALE_LIMIT))

    def log_mass(self, outputs: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
        """The probability of the cell from `lower` to `upper`, either of which may be infinite, but not both."""
        shift, log_scale, cauchy_share, (logits, means, log_precisions) = self.parts(outputs.double())
        first, last = lower.isinf(), upper.isinf()
        lower, upper = torch.where(first, upper - 1, lower), torch.where(last, lower + 1, upper)
        start, width = (lower - shift) * (-log_scale).exp(), (upper - lower) * (-log_scale).exp()
        precisions, end = log_precisions.exp(), start + width
        masses = log_interval_mass(
            (start.unsqueeze(1) - means) * precisions, width.unsqueeze(1) * precisions, first[:, None], last[:, None]
        )
        body = (logits.log_softmax(1) + masses).exp().sum(1)
        # The angle that the cell subtends at the Cauchy's centre, from one unit away.
        sine = torch.where(first | last, 1, width)
        cosine = torch.where(first, -end, torch.where(last, start, 1 + start * end))
        return torch.lerp(body, sine.atan2(cosine) / math.pi, cauchy_share).log()


class VonMisesHead(Head):
    """A mixture for an angle. The components' natural parameters share one term, as those of pairwise models do."""

    linear = 2
    components = 2
    unit = 3.0  # Of concentration, so that outputs are about 1 in size.

    def initial(self, cells: Tensor) -> Tensor:
        """The first circular moment places the shared term, and the second splits the components along its axis."""
        first = torch.stack([cells.cos().mean(1), cells.sin().mean(1)], 1).float()
        length = first.square().sum(1, keepdim=True).clamp_max(0.9999)
        axis = (2 * cells).sin().mean(1).atan2((2 * cells).cos().mean(1)).float() / 2
        split = 0.2 * torch.stack([axis.cos(), -axis.cos(), axis.sin(), -axis.sin()], 1)
        return torch.cat([first * (2 - length) / (1 - length) / self.unit, torch.zeros_like(first), split], 1)

    def log_prob(self, outputs: Tensor, cells: Tensor) -> Tensor:
        logits, direction, concentration = self.parts(outputs)
        closeness = -2 * ((cells.float().unsqueeze(1) - direction) / 2).sin().square()
        log_densities = concentration * closeness - (2 * math.pi * torch.special.i0e(concentration)).log()
        return (logits.log_softmax(1) + log_densities).logsumexp(1)

    def sample(self, outputs: Tensor, rng: Generator) -> Tensor:
        logits, direction, concentration = self.parts(outputs)
        chosen = pick(logits, uniform(rng, len(outputs), outputs.shape[-1])).unsqueeze(1)
        return direction.gather(1, chosen)[:, 0] + _von_mises(concentration.gather(1, chosen)[:, 0], rng)

    def parts(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, y, logits, own_x, own_y = outputs.split([1, 1, *3 * [self.components]], 1)
        x, y = x + own_x + 1e-6, y + own_y
        return logits, y.atan2(x), self.unit * (x.square() + y.square() + 1e-6).sqrt()


def _von_mises(concentration: Tensor, rng: Generator) -> Tensor:
    """Angles about zero, by rejection from a wrapped Cauchy (Best and Fisher, 1979)."""
    kappa = concentration.double().flatten().nan_to_num(1.0, 1e12)
    tau = 1 + (1 + 4 * kappa.square()).sqrt()
    rho = (tau - (2 * tau).sqrt()) / (2 * kappa)
    spread = (1 + rho.square()) / (2 * rho)
    angles, pending = torch.empty_like(kappa), torch.arange(len(kappa), device=kappa.device)
    while len(pending):
        turn, height = uniform(rng, 2, len(pending), dtype=torch.float64)
        cosine, r = (2 * math.pi * turn).cos(), spread[pending]
        moved = ((1 + r * cosine) / (r + cosine)).clamp(-1, 1)
        angles[pending] = moved.acos().copysign(turn - 0.5)
        gap = kappa[pending] * (r - moved)
        pending = pending[(gap / height).log() + 1 < gap]
    return angles.view_as(concentration).float()
