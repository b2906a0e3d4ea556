"""Runs of columns of one kind. Each maps free coordinates, called points, onto its rows.

Z integrates over length, area or volume, and sums over whole numbers. On the simplex the volume is that of all columns
but the last, as for a Dirichlet density. On the sphere it is surface area.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.distributions.constraints import Constraint
from torch.nn.functional import logsigmoid, one_hot, pad

MAX_CATEGORIES = 32  # A longer range of whole numbers is taken to be ordered.
TOLERANCE = 1e-3  # How far a row may be from the simplex or the sphere, as rounding in a file leaves it.


class Axis(NamedTuple):
    """One coordinate. "log" and "logit" are the real line, as the logarithm or the logit of a bounded quantity."""

    kind: Literal["real", "log", "logit", "angle", "category", "count"]
    low: float = -math.inf
    high: float = math.inf

    @property
    def discrete(self) -> bool:
        return self.kind in ("category", "count")


class Block(ABC):
    """Rows are (n, columns) and points are (n, axes). `limits` holds each column's lowest and highest value."""

    name: str

    def __init__(self, limits: Sequence[tuple[float, float]], like: Tensor) -> None:
        self.limits, self.columns = list(limits), len(limits)
        self.low, self.high = like.new_tensor(self.limits).T

    @property
    @abstractmethod
    def axes(self) -> list[Axis]: ...

    def contains(self, rows: Tensor) -> Tensor:
        """Cell by cell."""
        return (self.low <= rows) & (rows <= self.high)

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor | float]:
        """Rows in the model's precision, and the log of the volume that a unit of the points becomes."""
        return points.to(self.low), 0.0

    def to_points(self, rows: Tensor) -> Tensor:
        return rows.double()

    def on_edge(self, rows: Tensor) -> Tensor:
        """Which rows are as close to a limit as their precision allows."""
        lowest, highest = self.interior(self.low), self.interior(self.high)
        return ((rows <= lowest) | (rows >= highest)).any(-1)

    def interior(self, rows: Tensor) -> Tensor:
        """Rounding must not put a row on an edge, where an energy is often infinite."""
        tiny = torch.finfo(self.low.dtype).tiny
        inner_low, inner_high = self.low.nextafter(self.high) + tiny, self.high.nextafter(self.low) - tiny
        return rows.to(self.low).clamp(inner_low, inner_high)


class Real(Block):
    name = "real"

    @property
    def axes(self) -> list[Axis]:
        return self.columns * [Axis("real")]


class HalfLine(Block):
    name = "half-line"

    def __init__(self, limits: Sequence[tuple[float, float]], like: Tensor) -> None:
        super().__init__(limits, like)
        self.edge = torch.where(self.low.isfinite(), self.low, self.high)
        self.direction = torch.where(self.low.isfinite(), 1, -1)

    @property
    def axes(self) -> list[Axis]:
        return self.columns * [Axis("log")]

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor]:
        # Past the largest number of the model's precision there is no row, and so no volume.
        overflow = points > math.log(torch.finfo(self.low.dtype).max)
        rows = self.edge + self.direction * points.masked_fill(overflow, 0).exp()
        return self.interior(rows), points.masked_fill(overflow, -math.inf).sum(-1)

    def to_points(self, rows: Tensor) -> Tensor:
        return (self.interior(rows).double() - self.edge).abs().log()


class Interval(Block):
    name = "interval"

    @property
    def axes(self) -> list[Axis]:
        return self.columns * [Axis("logit")]

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor]:
        width = self.high.double() - self.low
        log_slopes = width.log() + 2 * logsigmoid(points) - points
        return self.interior(self.low + width * points.sigmoid()), log_slopes.sum(-1)

    def to_points(self, rows: Tensor) -> Tensor:
        rows = self.interior(rows).double()
        return (rows - self.low).log() - (self.high - rows).log()


class Integers(Block):
    name = "discrete"

    @property
    def axes(self) -> list[Axis]:
        return [Axis("category" if high - low < MAX_CATEGORIES else "count", low, high) for low, high in self.limits]

    def contains(self, rows: Tensor) -> Tensor:
        return super().contains(rows) & (rows == rows.round())


class OneHot(Integers):
    name = "one-hot"

    @property
    def axes(self) -> list[Axis]:
        return [Axis("category", 0, self.columns - 1)]

    def contains(self, rows: Tensor) -> Tensor:
        return super().contains(rows) & (rows.sum(-1, keepdim=True) == 1)

    def to_rows(self, points: Tensor) -> tuple[Tensor, float]:
        return one_hot(points[:, 0].long(), self.columns).to(self.low), 0.0

    def to_points(self, rows: Tensor) -> Tensor:
        return rows.argmax(-1, keepdim=True).double()


class Circle(Block):
    """Angles in radians. Any are accepted, and those handed out lie between -π and π."""

    name = "circle"

    @property
    def axes(self) -> list[Axis]:
        return self.columns * [Axis("angle")]

    def to_rows(self, points: Tensor) -> tuple[Tensor, float]:
        return wrapped(points).to(self.low), 0.0


class Simplex(Block):
    """Stick-breaking: each coordinate is the logit of a column's share of what the earlier ones left."""

    name = "simplex"

    @property
    def axes(self) -> list[Axis]:
        return (self.columns - 1) * [Axis("logit")]

    def contains(self, rows: Tensor) -> Tensor:
        return super().contains(rows) & ((rows.sum(-1, keepdim=True) - 1).abs() < TOLERANCE)

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor]:
        log_rows = pad(logsigmoid(points), (0, 1)) + pad(logsigmoid(-points).cumsum(-1), (1, 0))
        return self.interior(log_rows.exp()), log_rows.sum(-1)

    def to_points(self, rows: Tensor) -> Tensor:
        rows = self.interior(rows).double()
        return rows[:, :-1].log() - _later_sums(rows).log()


class Sphere(Block):
    """Mercator's projection in any dimension: a stretched latitude for each column but two, and then a longitude."""

    name = "sphere"

    @property
    def axes(self) -> list[Axis]:
        return [*(self.columns - 2) * [Axis("logit")], Axis("angle")]

    def contains(self, rows: Tensor) -> Tensor:
        return ((rows.norm(dim=-1, keepdim=True) - 1).abs() < TOLERANCE).expand_as(rows)

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor]:
        logits, longitude = points[:, :-1], points[:, -1:]
        log_cosines = math.log(2) + logsigmoid(logits) - logits / 2
        log_radii = pad(log_cosines.cumsum(-1), (1, 0))
        radii = log_radii.exp()
        equator = radii[:, -1:] * torch.cat([longitude.cos(), longitude.sin()], -1)
        rows = torch.cat([radii[:, :-1] * (2 * logits.sigmoid() - 1), equator], -1)
        return rows.to(self.low), log_radii.sum(-1) + log_radii[:, -1] - logits.shape[1] * math.log(2)

    def to_points(self, rows: Tensor) -> Tensor:
        rows = rows.double()
        remainders = _later_sums(rows.square())[:, :-1].sqrt().clamp_min(1e-12)
        return torch.cat([2 * (rows[:, :-2] / remainders).asinh(), rows[:, -1:].atan2(rows[:, -2:-1])], -1)


class Uncharted(Block):
    """The support of a proposal that is none of the above. Only that proposal's own draws can serve it."""

    name = "uncharted"

    def __init__(self, support: Constraint, example: Tensor, like: Tensor) -> None:
        super().__init__(len(example) * [(-math.inf, math.inf)], like)
        self.support, self.example = support, example

    @property
    def axes(self) -> list[Axis]:
        return self.columns * [Axis("real")]

    def contains(self, rows: Tensor) -> Tensor:
        return self.support.check(rows.to(self.example)).to(rows.device).view(len(rows), -1).expand_as(rows)

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor]:
        rows = points.to(self.low)
        return rows, self.contains(rows).all(-1).double().log()


def wrapped(angles: Tensor) -> Tensor:
    return (angles + math.pi).remainder(2 * math.pi) - math.pi


def _later_sums(rows: Tensor) -> Tensor:
    """For each column but the last, the sum of those after it."""
    return rows[:, 1:].flip(-1).cumsum(-1).flip(-1)
