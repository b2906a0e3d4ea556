"""Fixed, invertible maps that do the easy part of a proposal's work. Values are (axes, n)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

LOG_KNEES = (-2.5, -1.5, -1.0, -0.5, 0.0, 1.0, 2.5, 5.0, 20.0)  # From the median.


class Softening:
    """For positive columns, from log x to softplus⁻¹(x / knee): a logarithm below the knee, and linear above it.

    Each column's knee makes it as symmetric as it can be. A half-normal gets a low one, and a lognormal a high one.
    """

    def __init__(self, values: Tensor, is_log: Tensor) -> None:
        self.logs = is_log.nonzero()[:, 0]
        logs = values[self.logs, :2000]

        def skew(log_knee: Tensor) -> Tensor:
            softened = _soften(logs - log_knee)[0]
            centre, spread = robust_scale(softened)
            standard = ((softened - centre) / spread).clamp(-6, 6)
            return (standard - standard.mean(1, keepdim=True)).pow(3).mean(1).abs()

        knees = logs.median(1, keepdim=True).values + logs.new_tensor(LOG_KNEES)
        self.log_knee = knees.gather(1, torch.stack([skew(knee) for knee in knees.split(1, 1)], 1).argmin(1, True))

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor | float]:
        """The new values, and the log of the map's determinant."""
        if not len(self.logs):
            return values, 0.0
        softened, log_slopes = _soften(values[self.logs] - self.log_knee)
        return values.index_copy(0, self.logs, softened), log_slopes.sum(0)

    def inverse(self, values: Tensor) -> Tensor:
        softened = values[self.logs]
        logs = self.log_knee + torch.where(softened < -30, softened, softplus(softened, threshold=40).log())
        return values.index_copy_(0, self.logs, logs)


class Regression:
    """From each line to its standardised residual, given the context and the earlier lines."""

    def __init__(self, values: Tensor, is_line: Tensor, context: Tensor, count: float) -> None:
        self.lines = is_line.nonzero()[:, 0]
        centre, self.spread = robust_scale(values[self.lines])
        standard = torch.cat([context, (values[self.lines] - centre) / self.spread])
        # A few wild rows must not decide the regression.
        weights = (4 / pad(standard, (0, 0, 0, 1)).abs().amax(0).clamp_min(4)).square()
        mean = standard @ (weights / weights.sum()).unsqueeze(-1)
        covariance = (standard - mean) * (weights / weights.sum()) @ (standard - mean).T
        ridge = 1e-9 if count > 2 * len(standard) else 0.3 * len(standard) / count
        self.matrix = _sparse_whitening(covariance, ridge, count)[len(context) :]
        # Moving the centres makes the residuals' mean zero.
        shift = torch.linalg.solve_triangular(self.matrix[:, len(context) :], self.matrix @ mean, upper=False)
        self.centre = centre + self.spread * shift
        self.log_slope = (self.matrix.diagonal(len(context)) / self.spread[:, 0]).log().sum()

    def residuals(self, values: Tensor, context: Tensor) -> Tensor:
        """The values, with each line replaced."""
        if not len(self.lines):
            return values
        standard = (values[self.lines] - self.centre) / self.spread
        return values.index_copy(0, self.lines, self.matrix @ torch.cat([context, standard]))

    def undoer(self, context: Tensor) -> Callable[[Tensor], Tensor]:
        """A function that takes each line's residuals in turn, and returns its values."""
        known, lines = pad(context, (0, 0, 0, len(self.lines))), iter(range(len(self.lines)))

        def undo(residuals: Tensor) -> Tensor:
            line = next(lines)
            row, place = self.matrix[line], len(context) + line
            known[place] = (residuals - row[:place] @ known[:place]) / row[place]
            return self.centre[line] + self.spread[line] * known[place]

        return undo


def robust_scale(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each axis's median, and a standard deviation that its furthest tenth cannot inflate. Both are (axes, 1)."""
    centre = values.median(1, keepdim=True).values
    distances = (values - centre).abs()
    typical = distances.kthvalue(math.ceil(0.9 * values.shape[1]), 1, keepdim=True).values / 1.645
    spread = torch.where(typical > 0, typical, distances.square().mean(1, keepdim=True).sqrt())
    return centre, torch.where(spread > 0, spread, 1.0)


def whitening(covariance: Tensor, ridge: float) -> Tensor:
    """The inverse Cholesky factor. Each row is a regression on the earlier axes, over its residual's deviation."""
    identity = torch.eye(len(covariance), dtype=covariance.dtype, device=covariance.device)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(covariance + ridge * identity), identity, upper=False)


def noise_variances(rows: Tensor, count: float) -> Tensor:
    """Of each entry of a `whitening` from `count` points: the diagonal of the earlier axes' precision, over `count`."""
    return (rows.square().cumsum(0) - rows.square()) / count


def _sparse_whitening(covariance: Tensor, ridge: float, count: float) -> Tensor:
    """Each regression keeps only its clear terms, if the rest look like noise."""
    full = whitening(covariance, ridge)
    clear, rows = full.square() > 9 * noise_variances(full, count), []
    for axis, kept in enumerate(clear):
        index = kept.nonzero()[:, 0]
        sparse = torch.zeros_like(full[axis]).index_copy(0, index, whitening(covariance[index][:, index], ridge)[-1])
        loss, dropped = 2 * count * (full[axis, axis] / sparse[axis]).log(), axis + 1 - len(index)
        rows.append(torch.where(loss < dropped + 4 * math.sqrt(2 * dropped), sparse, full[axis]))
    return torch.stack(rows) if rows else full


def _soften(logs: Tensor) -> tuple[Tensor, Tensor]:
    ratios = logs.clamp(-30, 600).exp()
    log_slopes = (ratios / -torch.expm1(-ratios)).log()
    return logs + ratios - log_slopes, log_slopes
