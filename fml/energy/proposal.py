"""A user's energy and proposal, seen as functions of (n, columns) rows on one device."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import CatTransform, Distribution, Independent, Transform, biject_to, constraints

from fml.runtime import first_tensor

Energy = Callable[[Tensor], Tensor]


def energies_of(energy: Energy, rows: Tensor) -> Tensor:
    """ψ(rows) as a vector. A network's trailing unit axis is accepted; any other shape would broadcast."""
    values = energy(rows)
    if values.shape not in ((len(rows),), (len(rows), 1)):
        raise ValueError(
            f"The energy must return one value per row: for rows shaped {tuple(rows.shape)} it returned "
            f"{tuple(values.shape)}."
        )
    return values.reshape(len(rows))


class Proposal:
    """A torch distribution over rows, served in the precision and on the device of a model.

    Its support is the model's domain: outside it, `log_prob` is -inf rather than an error.
    """

    def __init__(self, distribution: Distribution, model: object = None) -> None:
        if not isinstance(distribution, Distribution):
            raise TypeError(f"The proposal must be a torch Distribution; got {type(distribution).__name__}.")
        shape = (*distribution.batch_shape, *distribution.event_shape)
        if len(shape) > 1:
            raise ValueError(f"The proposal must draw single rows; its draws are shaped {shape}.")
        if not shape:
            distribution = distribution.expand(torch.Size([1]))
        self.distribution = Independent(distribution, 1) if distribution.batch_shape else distribution
        self.columns = self.distribution.event_shape[0]
        self._inside = self.distribution.sample()
        like = first_tensor(model)
        like = self._inside if like is None else like
        self.device, self.dtype = like.device, like.dtype
        try:
            self._support = self.distribution.support or constraints.real_vector
        except NotImplementedError:
            self._support = constraints.real_vector

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """Rows and their log densities."""
        with torch.no_grad():
            rows = self.distribution.sample(torch.Size([count])).to(self.device, self.dtype)
            return rows, self.log_prob(rows)

    def contains(self, rows: Tensor) -> Tensor:
        inside = self._support.check(rows.to(self._inside)).to(rows.device)
        return inside.all(-1) if inside.ndim == rows.ndim else inside

    def log_prob(self, rows: Tensor) -> Tensor:
        inside = self.contains(rows)
        safe = torch.where(inside.unsqueeze(-1).to(self._inside.device), rows.to(self._inside), self._inside)
        return self.distribution.log_prob(safe).to(rows).masked_fill(~inside, -math.inf)

    def bounds(self) -> tuple[Tensor, Tensor]:
        """The lowest and highest value of each column, infinite where the support does not end."""
        support = self._support
        while hasattr(support, "base_constraint"):
            support = support.base_constraint
        low, high = (
            torch.as_tensor(getattr(support, name, default)).to(self.device, self.dtype)
            for name, default in (("lower_bound", -math.inf), ("upper_bound", math.inf))
        )
        return low.expand(self.columns), high.expand(self.columns)

    def bijection(self) -> Transform:
        """A map from unbounded columns onto the support."""
        low, high = self.bounds()
        edges = list(zip(low.tolist(), high.tolist(), strict=True))
        return _onto(*edges[0]) if len(set(edges)) == 1 else CatTransform([_onto(*edge) for edge in edges], dim=-1)

    def as_rows(self, values: Any, name: str) -> Tensor:
        """An array, DataFrame or tensor as finite (n, columns) rows."""
        rows = values if isinstance(values, Tensor) else torch.tensor(np.array(values, dtype=float))
        rows = rows.to(self.device, self.dtype)
        if rows.ndim == 1 and self.columns == 1:
            rows = rows.unsqueeze(-1)
        if rows.ndim != 2 or rows.shape[1] != self.columns or len(rows) == 0:
            raise ValueError(
                f"{name} must be shaped (rows, {self.columns}) to match the proposal; got {tuple(rows.shape)}."
            )
        if len(broken := (~rows.isfinite().all(-1)).nonzero()):
            raise ValueError(
                f"{name} has NaN or infinite values in {len(broken)} rows, first in row {int(broken[0])}. "
                "Drop or fill them."
            )
        return rows


class ProposalStream(nn.Module):
    """Batches of proposal draws, made in bulk. Its buffers let a checkpoint resume in mid-stream."""

    rows: Tensor
    log_probs: Tensor
    served: Tensor

    def __init__(self, proposal: Proposal, batch_size: int) -> None:
        super().__init__()
        self.proposal, self.batch_size = proposal, batch_size
        self.batches = max(1, 2**15 // (batch_size * proposal.columns))
        rows, log_probs = proposal.sample(self.batches * batch_size)
        self.register_buffer("rows", rows)
        self.register_buffer("log_probs", log_probs)
        self.register_buffer("served", torch.zeros((), dtype=torch.long))

    def forward(self) -> tuple[Tensor, Tensor]:
        if int(self.served) == self.batches:
            self.rows, self.log_probs = self.proposal.sample(len(self.rows))
            self.served.zero_()
        start = int(self.served) * self.batch_size
        self.served.add_(1)
        return self.rows[start : start + self.batch_size], self.log_probs[start : start + self.batch_size]

    def extra_repr(self) -> str:
        return f"batch_size={self.batch_size}"


def log_weights_of(energy: Energy, rows: Tensor, log_probs: Tensor) -> Tensor:
    """log(exp(-ψ) / q) at rows drawn from q, in bounded memory and without gradients."""
    with torch.no_grad():
        log_weights = -torch.cat([energies_of(energy, part) for part in rows.split(8192)]) - log_probs
    # A draw that rounding put on the edge of the support has no weight.
    return log_weights.masked_fill(log_probs == -math.inf, -math.inf)


def _onto(low: float, high: float) -> Transform:
    """A bijection from the real line to the interval."""
    if high == math.inf:
        return biject_to(constraints.real if low == -math.inf else constraints.greater_than(low))
    return biject_to(constraints.less_than(high) if low == -math.inf else constraints.interval(low, high))
