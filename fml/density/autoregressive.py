"""An ensemble of autoregressive densities, all of whose small networks run as batched matrix products.

Each member takes the columns in its own order. For each column, one network maps the earlier columns to a
mixture of logistics. Half of its components describe the column's coordinate, where smooth relations
between columns are simplest; the other half describe its normal score, where spikes and edges are flat.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardswish, hardtanh, softplus

from fml.density.piecewise import PiecewiseLinear
from fml.density.recipe import Recipe
from fml.density.tensors import TensorModule
from fml.proposals.base import pick
from fml.proposals.logistic import logistic_mixture_log_prob
from fml.training import Update, train

VIEWS = 2
INPUT_LIMIT = 6.0
LOG_PRECISION_RANGE = (-1.0, 7.0)
NOISE_RATE_FACTOR = 4


class AutoregressiveEnsemble(TensorModule):
    """Rows are the last axis of every tensor. A network is one (member, position) pair."""

    trainable = ("input_weight", "input_bias", "middle_weight", "middle_bias", "output_weight", "output_bias")

    order: Tensor  # (members, columns): given columns first
    whitening: Tensor  # (members, views, columns, columns), lower triangular in the member's order
    input_mask: Tensor  # (targets, 1, views * columns)
    input_weight: Tensor  # (members, targets, hidden, views * columns)
    input_bias: Tensor  # (networks, hidden, 1)
    middle_weight: Tensor  # (networks, hidden, hidden)
    middle_bias: Tensor  # (networks, hidden, 1)
    output_weight: Tensor  # (networks, 3 * views * components, hidden)
    output_bias: Tensor  # (networks, 3 * views * components, 1)

    @classmethod
    def initial(cls, views: Tensor, given: int, recipe: Recipe, rng: torch.Generator) -> "AutoregressiveEnsemble":
        """Each conditional starts near the linear regression of its column on the earlier ones."""
        columns, members, hidden = views.shape[1], recipe.members, recipe.hidden
        targets = columns - given
        networks = members * targets

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=rng)

        # Orders come in opposite pairs, so that each column is seen both before and after each other one.
        shuffles = [given + torch.randperm(targets, generator=rng) for _ in range(0, members, 2)]
        pairs = [order for shuffle in shuffles for order in (shuffle, shuffle.flip(0))]
        order = torch.stack([torch.cat([torch.arange(given), tail]) for tail in pairs[:members]])
        mask = (torch.arange(columns) < torch.arange(given, columns).unsqueeze(-1)).repeat(1, VIEWS)
        mask = mask.unsqueeze(1).float()
        start = 0.05 * normal(networks, 3, VIEWS, recipe.components)
        start[:, 1] += torch.linspace(-0.7, 0.7, recipe.components)
        start[:, 2] += 0.8
        return cls(
            order=order,
            whitening=_whitening(views[:VIEWS].cpu(), order),
            input_mask=mask,
            input_weight=normal(members, targets, hidden, VIEWS * columns)
            * (mask / (1 + mask.sum(-1, keepdim=True)).sqrt()),
            input_bias=0.5 * normal(networks, hidden, 1),
            middle_weight=normal(networks, hidden, hidden) / math.sqrt(hidden),
            middle_bias=torch.zeros(networks, hidden, 1),
            output_weight=torch.zeros(networks, start[0].numel(), hidden),
            output_bias=start.view(networks, -1, 1),
        ).to(views.device)

    @property
    def given(self) -> int:
        return self.order.shape[1] - len(self.input_mask)

    def forward(self, views: Tensor, input_noise: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """Each member's log density of the targets, (members, n), from `views_of` the rows.

        `input_noise` is its size for each network, (members, targets, 1, inputs), and its values, (inputs, n).
        """
        (members, targets, hidden, _), count, given = self.input_weight.shape, views.shape[-1], self.given
        ordered = views[:, self.order].transpose(0, 1)
        whitened = self.whitening @ ordered[:, :VIEWS]
        inputs = _inputs(whitened[:, 0], ordered[:, 1])
        weight = self.input_weight * self.input_mask
        first = torch.baddbmm(self.input_bias.view(members, -1, 1), weight.flatten(1, 2), inputs)
        if input_noise is not None:
            # The size goes into the weights. Each network's own noisy copy of the inputs would fill the memory bus.
            size, noise = input_noise
            first = torch.addmm(first.view(-1, count), (weight * size).flatten(0, 2), noise)
        log_slopes = self.whitening.diagonal(dim1=-2, dim2=-1).log().unsqueeze(-1).repeat(1, 1, 1, count)
        log_slopes[:, 1] += ordered[:, 2]
        cells, log_slopes = (
            part[:, :, given:].transpose(1, 2).reshape(-1, VIEWS, 1, count) for part in (whitened, log_slopes)
        )
        mixtures = self._mixtures(first.view(-1, hidden, count))
        return logistic_mixture_log_prob(*mixtures, cells, log_slopes).view(members, targets, count).sum(1)

    def _mixtures(self, first: Tensor, networks: slice | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, means and log precisions, each (networks, views, components, n)."""
        hidden = hardswish(first, inplace=not first.requires_grad)
        layers = self.middle_bias, self.middle_weight, self.output_bias, self.output_weight
        middle_bias, middle, output_bias, output = layers if networks is None else (p[networks] for p in layers)
        second = torch.baddbmm(middle_bias, middle, hidden)
        outputs = torch.baddbmm(output_bias, output, hardswish(second, inplace=not second.requires_grad).add_(hidden))
        logits, means, log_precisions = outputs.unflatten(1, (3, VIEWS, -1)).unbind(1)
        return logits, means, hardtanh(log_precisions, *LOG_PRECISION_RANGE)

    def sample(self, marginals: PiecewiseLinear, context: Tensor, uniforms: Tensor) -> Tensor:
        """Coordinates (members, columns, n) from contexts (members, given, n) and (members, 2, targets, n)."""
        (members, columns), given, count = self.order.shape, self.given, uniforms.shape[-1]
        views = uniforms.new_zeros(members, VIEWS, columns, count)
        inputs = torch.zeros_like(views.flatten(1, 2))
        for position in range(columns):
            column, row = self.order[:, position], self.whitening[:, :, position]
            predicted = (row[:, :, None, :position] @ views[:, :, :position]).squeeze(2)
            if position < given:
                coordinate = context[:, position]
            else:
                target = position - given
                view, cell = self._draw(target, inputs, uniforms[:, :, target])
                options = (cell.unsqueeze(1) - predicted) / row[:, :, position, None]
                coordinate = torch.where(view == 0, options[:, 0], marginals.inverse(options[:, 1], column))
            views[:, 0, position], views[:, 1, position] = coordinate, marginals(coordinate, column)[0]
            whitened = predicted[:, 0] + row[:, 0, position, None] * coordinate
            inputs[:, position::columns] = _inputs(whitened.unsqueeze(1), views[:, 1, position, None])
        return views[:, 0].gather(1, self.order.argsort(1).unsqueeze(-1).expand(-1, -1, count))

    def _draw(self, target: int, inputs: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
        """The view of one drawn component per row, and a whitened cell from it."""
        networks = slice(target, None, len(self.input_mask))
        weight = self.input_weight[:, target] * self.input_mask[target]
        mixtures = self._mixtures(torch.baddbmm(self.input_bias[networks], weight, inputs), networks)
        logits, means, log_precisions = (part.flatten(1, 2) for part in mixtures)
        component = pick(logits, uniforms[:, 0]).unsqueeze(1)
        scale = (-log_precisions.gather(1, component)[:, 0]).exp()
        cell = means.gather(1, component)[:, 0] + scale * uniforms[:, 1].logit()
        return component[:, 0] // mixtures[0].shape[2], cell


class EnsembleTrainer:
    """Maximum likelihood with learned input noise, which decides how much model a table gets.

    Each network sees each input through Gaussian noise of its own learned size σ, and pays for the capacity
    of that channel, log(1 + 1/σ²) / 2. An input stays sharp only if the data repay it.
    """

    def __init__(self, ensemble: AutoregressiveEnsemble, recipe: Recipe, rng: torch.Generator) -> None:
        self.ensemble, self.recipe, self.rng = ensemble, recipe, rng
        members, targets, _, inputs = ensemble.input_weight.shape
        self.log_noise = ensemble.input_weight.new_full((members, targets, 1, inputs), -1.5).requires_grad_()

    def run(self, views: Tensor, observations: float, steps: int, rate: float, progress: bool) -> None:
        """`views` is a shuffled pool of training rows."""
        size = min(self.recipe.batch_size, views.shape[-1])
        weights, biases = (
            [p for name, p in self.ensemble.named_parameters() if kind in name] for kind in ("weight", "bias")
        )
        groups: list[dict[str, object]] = [
            {"params": weights, "weight_decay": self.recipe.weight_decay},
            {"params": biases},
            {"params": [self.log_noise], "lr": NOISE_RATE_FACTOR * rate},
        ]
        optimizer = torch.optim.AdamW(groups, rate, betas=(0.9, 0.99), weight_decay=0, fused=True)
        cost = self.recipe.information_cost / observations / 2

        def loss(step: int) -> Tensor:
            start = step * size % (views.shape[-1] - size + 1)
            noise = torch.randn(self.log_noise.shape[-1], size, generator=self.rng).to(views.device)
            log_probs = self.ensemble(views[..., start : start + size], (self.log_noise.exp(), noise))
            return cost * softplus(-2 * self.log_noise).sum() - log_probs.sum() / size

        train(self.ensemble, [Update(loss, optimizer)], steps, schedule=_triangle, progress=progress)


def views_of(coordinates: Tensor, marginals: PiecewiseLinear) -> Tensor:
    """Coordinates, their normal scores and the log slope between them: (3, columns, n)."""
    scores, slopes = marginals(coordinates)
    return torch.stack([coordinates, scores, slopes.log()])


def _inputs(whitened: Tensor, scores: Tensor) -> Tensor:
    return torch.cat([whitened, scores], 1).clamp_(-INPUT_LIMIT, INPUT_LIMIT)


def _whitening(views: Tensor, order: Tensor) -> Tensor:
    _, columns, count = views.shape
    moments = views.double() @ views.double().mT / count
    identity = torch.eye(columns, dtype=torch.float64)
    # A column that seems to be predicted exactly, as all do when rows are few, keeps some spread.
    ridge = 1e-7 if torch.linalg.eigvalsh(moments).min() > 1e-9 else 1e-2
    ordered = (moments + ridge * identity)[:, order.unsqueeze(-1), order.unsqueeze(-2)].transpose(0, 1)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(ordered), identity, upper=False).float()


def _triangle(step: int, steps: int) -> float:
    return min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9, 1.0)
