"""How each kind of axis meets the autoregressive network: the cell that its head sees, and what later columns read.

Every method takes a selection of the kind's columns, because sampling goes one column at a time.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn.functional import softplus

from fml.domains.blocks import Axis
from fml.proposals.heads import CategoricalHead, Head, LogisticHead, VonMisesHead
from fml.proposals.straightening import robust_scale

ALL = slice(None)
COUNT_BEND = 3.0  # In spreads. Beyond it a count's scale turns from linear to logarithmic.


class Cells(ABC):
    """Columns of one kind. Values are (columns, n), and features are (columns, features, n)."""

    head: Head

    def initial(self, values: Tensor) -> Tensor:
        return self.head.initial(values)

    @abstractmethod
    def features(self, values: Tensor, which: slice = ALL) -> Tensor: ...

    def log_prob(self, outputs: Tensor, values: Tensor, which: slice = ALL) -> Tensor:
        return self.head.log_prob(outputs, values)

    def sample(self, outputs: Tensor, rng: Generator, which: slice) -> Tensor:
        return self.head.sample(outputs, rng)


class Lines(Cells):
    """Later columns read the standardised coordinate, and the bounded quantity that it stands for, or else its size."""

    def __init__(self, axis: Axis, values: Tensor, guard: float) -> None:
        self.head, self.kind = LogisticHead(guard), axis.kind
        self.centre, self.spread = robust_scale(values)
        self.natural_centre, self.natural_spread = robust_scale(self.natural(values, ALL))

    def natural(self, values: Tensor, which: slice) -> Tensor:
        if self.kind == "real":
            return ((values - self.centre[which]) / self.spread[which]).square().add(0.25).log()
        return values.sigmoid() if self.kind == "logit" else softplus(values)

    def features(self, values: Tensor, which: slice = ALL) -> Tensor:
        natural = (self.natural(values, which) - self.natural_centre[which]) / self.natural_spread[which]
        return torch.stack([natural.float(), ((values - self.centre[which]) / self.spread[which]).float()], 1)


class Angles(Cells):
    def __init__(self, axis: Axis, values: Tensor, guard: float) -> None:
        self.head = VonMisesHead()

    def features(self, values: Tensor, which: slice = ALL) -> Tensor:
        return math.sqrt(2) * torch.stack([values.float().cos(), values.float().sin()], 1)


class Categories(Cells):
    def __init__(self, axis: Axis, values: Tensor, guard: float) -> None:
        self.low, levels = axis.low, int(axis.high - axis.low) + 1
        self.head = CategoricalHead(levels)
        self.read_levels = (self.low + torch.arange(levels == 2, levels, device=values.device)).unsqueeze(-1)

    def initial(self, values: Tensor) -> Tensor:
        return self.head.initial(values - self.low)

    def features(self, values: Tensor, which: slice = ALL) -> Tensor:
        return 2.0 * (values.unsqueeze(1) == self.read_levels)

    def log_prob(self, outputs: Tensor, values: Tensor, which: slice = ALL) -> Tensor:
        return self.head.log_prob(outputs, values - self.low)

    def sample(self, outputs: Tensor, rng: Generator, which: slice) -> Tensor:
        return self.head.sample(outputs, rng) + self.low


class Counts(Cells):
    """A continuous draw, rounded. Whatever falls outside the range goes to its nearer end."""

    head: LogisticHead

    def __init__(self, axis: Axis, values: Tensor, guard: float) -> None:
        self.head, self.low, self.high = LogisticHead(guard), axis.low, axis.high
        self.centre, spread = robust_scale(values)
        self.unit = COUNT_BEND * spread.clamp_min(0.5)

    def warped(self, values: Tensor, which: slice) -> Tensor:
        return COUNT_BEND * ((values - self.centre[which]) / self.unit[which]).asinh()

    def initial(self, values: Tensor) -> Tensor:
        offsets = torch.linspace(-0.5, 0.5, values.shape[1], device=values.device)
        return self.head.initial(self.warped(values + offsets, ALL))

    def features(self, values: Tensor, which: slice = ALL) -> Tensor:
        return torch.stack([self.warped(values, which).float(), 2.0 * (values == self.low)], 1)

    def log_prob(self, outputs: Tensor, values: Tensor, which: slice = ALL) -> Tensor:
        values = values.detach()
        lower = self.warped(values - 0.5, which).masked_fill(values <= self.low, -math.inf)
        upper = self.warped(values + 0.5, which).masked_fill(values >= self.high, math.inf)
        # The Cauchy tail reaches numbers that no precision can count to, so the range ends well before them.
        return self.head.log_mass(outputs, lower, upper.masked_fill(values >= self.ceiling(which), math.inf))

    def sample(self, outputs: Tensor, rng: Generator, which: slice) -> Tensor:
        warped = (self.head.sample(outputs, rng).double() / COUNT_BEND).clamp(-40, 40)
        values = (self.centre[which] + self.unit[which] * warped.sinh()).round()
        return values.minimum(self.ceiling(which)).clamp(self.low, self.high)

    def ceiling(self, which: slice) -> Tensor:
        return (self.centre[which] + 1e6 * self.unit[which]).round()


CELLS: dict[str, Callable[[Axis, Tensor, float], Cells]] = {
    "real": Lines,
    "log": Lines,
    "logit": Lines,
    "angle": Angles,
    "category": Categories,
    "count": Counts,
}
