"""The proposal that learns: q(x) = Π q(x_j | x_<j, context), with a small network and a head for each axis."""

import math
from itertools import accumulate

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import pad, silu

from fml.domains.domain import LINES, Domain
from fml.proposals.base import Proposal, chunks, take
from fml.proposals.cells import ALL, CELLS, Categories, Cells, Lines
from fml.proposals.straightening import Regression, Softening, noise_variances, robust_scale, whitening
from fml.randomness import normal
from fml.training import adam

GUARDED_SHARE = 0.01  # Of the draws, at least, have one cell from a Cauchy tail.
HEAVY_TAIL = 1.42  # The root mean square of the deviations over their mean. A Gaussian has 1.25, and a Laplace 1.41.
INPUT_LIMIT = 8.0
LEARNING_RATE, SPARSITY = 0.01, 0.2
UNFOCUSED_GAIN = 0.3
SETUP_ROWS = 20_000


class Conditionals(nn.Module):
    """The networks of all the axes that have one kind of cell, as batched matrix products."""

    def __init__(self, cells: Cells, start: Tensor, gains: Tensor, hidden: int, rng: Generator) -> None:
        """`start` is (columns, outputs). `gains`, (columns, inputs), are zero for an input that comes too late."""
        super().__init__()
        self.cells, self.hidden, self.gains = cells, hidden, gains.unsqueeze(1)
        (columns, outputs), inputs = start.shape, gains.shape[1]
        self.input_weight = nn.Parameter(pad(0.5 * normal(rng, columns, hidden, inputs), (0, 0, 0, cells.head.linear)))
        self.input_bias = nn.Parameter(0.5 * normal(rng, columns, hidden, 1))
        self.output_weight = nn.Parameter(gains.new_zeros(columns, outputs, hidden))
        self.output_bias = nn.Parameter(start.float().unsqueeze(-1))

    def forward(self, inputs: Tensor, which: slice = ALL) -> Tensor:
        """Outputs, (columns, outputs, n), from the first inputs, (inputs, n)."""
        weight = self.input_weight[which, :, : len(inputs)] * self.gains[which, :, : len(inputs)]
        first = (weight.flatten(0, 1) @ inputs).unflatten(0, weight.shape[:2])
        hidden, linear = first.split([self.hidden, self.cells.head.linear], 1)
        output_weight = self.output_weight[which] / math.sqrt(self.hidden)
        outputs = torch.baddbmm(self.output_bias[which], output_weight, silu(hidden + self.input_bias[which]))
        outputs[:, : linear.shape[1]] += linear
        return outputs


class Autoregressive(Proposal):
    """It starts as a rough description of `points`: a linear regression on the lines, and independence elsewhere.

    Inside, values are (axes, n) and in the model's own order. A line's head sees its residual from that regression,
    so that strong correlations need no learning.

    Args:
        effective: how many independent points `points` are worth, if fewer than their number.
    """

    def __init__(
        self, domain: Domain, points: Tensor, rng: Generator, context: Tensor | None = None, effective: float = math.inf
    ) -> None:
        super().__init__()
        some = slice(None, None, math.ceil(len(points) / SETUP_ROWS))
        values, context = points[some].T, take(context, some)
        self.softening, count = Softening(values, domain.mask("log")), min(effective, values.shape[1])
        values = self.softening.forward(values)[0]
        self.order = _heavy_tails_last(values)
        values, axes = values[self.order], [domain.axes[index] for index in self.order.tolist()]
        self.context_scale = None if context is None else robust_scale(context.double().T)
        leading = self._standard_context(context, values)

        kinds = list(dict.fromkeys(axes))
        self.places = [(kinds.index(axis), axes[:position].count(axis)) for position, axis in enumerate(axes)]
        self.groups: list[tuple[Cells, Tensor]] = []
        for kind in kinds:
            positions = self.order.new_tensor([position for position, axis in enumerate(axes) if axis == kind])
            self.groups.append((CELLS[kind.kind](kind, values[positions], GUARDED_SHARE / len(axes)), positions))
        self.regression = Regression(values, domain.mask(*LINES)[self.order], leading, count)

        widths = [cells.features(values[positions, :1]).shape[1] for cells, positions in self.groups]
        self.input_ends = list(accumulate((widths[kind] for kind, _ in self.places), initial=len(leading)))
        owners = [positions.repeat_interleave(width) for (_, positions), width in zip(self.groups, widths, strict=True)]
        owner, self.input_order = torch.cat([self.order.new_full((len(leading),), -1), *owners]).sort(stable=True)
        features = self._features(values, leading)
        self.feature_means = features.mean(1, keepdim=True)
        gains = _gains((features - self.feature_means).double(), owner, count)

        hidden, residuals = max(4, min(48, 640 // len(axes))), self.regression.residuals(values, leading)
        self.networks = nn.ModuleList(
            Conditionals(cells, cells.initial(residuals[positions]), gains[positions], hidden, rng)
            for cells, positions in self.groups
        )

    def optimizer(self, speed: float = 1.0) -> torch.optim.Optimizer:
        """Adam, with a group lasso that lets each axis ignore the inputs whose gradient is mostly noise."""

        @torch.no_grad()
        def shrink(optimizer: torch.optim.Optimizer, *_: object) -> None:
            for group in optimizer.param_groups:
                weight = group["params"][0]
                sizes = weight.square().mean(1, keepdim=True).sqrt_()
                weight *= (1 - SPARSITY * group["lr"] / sizes).clamp_min_(0).nan_to_num_(0.0)

        rate = speed * LEARNING_RATE * min(1.0, math.sqrt(70 / len(self.order)))
        optimizer = adam(
            {"params": network.parameters(), "lr": rate * (2 if isinstance(cells, Categories) else 1)}
            for (cells, _), network in zip(self.groups, self.networks, strict=True)
        )
        optimizer.register_step_post_hook(shrink)
        return optimizer

    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        values, log_slopes = self.softening.forward(points.T)
        values = values[self.order]
        leading = self._standard_context(context, values)
        inputs, residuals = (
            self._features(values, leading) - self.feature_means,
            self.regression.residuals(values, leading),
        )
        total = self.regression.log_slope + log_slopes
        for (cells, positions), network in zip(self.groups, self.networks, strict=True):
            total = total + cells.log_prob(network(inputs), residuals[positions]).sum(0)
        return total.double()

    @torch.no_grad()
    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        size = 8192 if rng.device.type == "cpu" else 131_072
        parts = [self._sample(part.stop - part.start, rng, take(context, part)) for part in chunks(count, size)]
        return torch.cat([points for points, _ in parts]), torch.cat([log_probs for _, log_probs in parts])

    def _sample(self, count: int, rng: Generator, context: Tensor | None) -> tuple[Tensor, Tensor]:
        log_probs = self.regression.log_slope.repeat(count)
        values, inputs = (
            log_probs.new_empty(len(self.order), count),
            self.feature_means.new_empty(self.input_ends[-1], count),
        )
        leading = self._standard_context(context, values)
        undo_regression = self.regression.undoer(leading)

        def read(features: Tensor, start: int) -> None:
            part = slice(start, start + len(features))
            inputs[part] = features.clamp(-INPUT_LIMIT, INPUT_LIMIT) - self.feature_means[part]

        read(leading, 0)
        for position, (kind, column) in enumerate(self.places):
            cells, which, start = self.groups[kind][0], slice(column, column + 1), self.input_ends[position]
            outputs = self.networks[kind](inputs[:start], which)
            drawn = cells.sample(outputs, rng, which).double()
            log_probs += cells.log_prob(outputs, drawn, which)[0]
            values[position] = undo_regression(drawn[0]) if isinstance(cells, Lines) else drawn[0]
            read(cells.features(values[position, None], which)[0], start)
        values = self.softening.inverse(values[self.order.argsort()])
        return values.T, log_probs + self.softening.forward(values)[1]

    def _standard_context(self, context: Tensor | None, values: Tensor) -> Tensor:
        if context is None or self.context_scale is None:
            return values[:0]
        centre, spread = self.context_scale
        return (context.T - centre) / spread

    def _features(self, values: Tensor, leading: Tensor) -> Tensor:
        parts = [cells.features(values[positions]).flatten(0, 1) for cells, positions in self.groups]
        return torch.cat([leading.float(), *parts]).float()[self.input_order].clamp(-INPUT_LIMIT, INPUT_LIMIT)


def _gains(features: Tensor, owner: Tensor, count: float) -> Tensor:
    """How loudly each position hears each input, (positions, inputs). `owner` is each input's position.

    Inputs that clearly matter in a linear regression are loud, and so are learned first. The rest share a small gain,
    so that their noise does not grow with their number. In many columns this makes learning many times faster.
    """
    rows = whitening(features @ features.T / features.shape[1], 0.02)
    clear = (rows.square() - 6 * noise_variances(rows, count)).clamp_min(0).sqrt()
    positions = torch.arange(int(owner[-1]) + 1, device=owner.device).unsqueeze(-1)
    earlier = owner < positions
    relevance = (owner == positions).double() @ clear * earlier
    focused = relevance / (relevance.sum(1, keepdim=True) + 0.1)
    return (focused + UNFOCUSED_GAIN * earlier / (1 + earlier.sum(1, keepdim=True))).sqrt().float()


def _heavy_tails_last(values: Tensor) -> Tensor:
    """The given order, except that heavy-tailed axes go last: another axis often sets their scale, as in a funnel."""
    centre, spread = robust_scale(values)
    distances = ((values - centre) / spread).abs().clamp_max(10)
    heavy = distances.square().mean(1).sqrt() > HEAVY_TAIL * distances.mean(1)
    return (heavy & (values != values.round()).any(1)).int().argsort(stable=True)
