"""What every relation can do, and the plainest ones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fml.density.arrays import IMPLIED, Flags, Floats
from fml.density.kinds.base import Name


@dataclass(frozen=True)
class Relation(ABC):
    """Columns are known by their positions. Every column is the target of exactly one relation."""

    targets: tuple[int, ...]
    sources: tuple[int, ...]

    @property
    def size(self) -> int:
        """The number of variables that stand for its targets."""
        return min(len(self.targets), 1)

    def reduce(self, values: Floats) -> Floats:
        """Its variables, (size, n), from all of the columns."""
        return values[list(self.targets)]

    def restore(self, variables: Floats, values: Floats) -> Floats:
        """Its targets, from its variables and from columns among which the sources are restored."""
        return variables

    def broken(self, values: Floats) -> Flags:
        return np.zeros(values.shape[1], bool)

    def describe(self, names: Sequence[Name]) -> str | None:
        """The rule in words, if it is one that a user should know of."""
        return None


@dataclass(frozen=True)
class Free(Relation):
    """A column that is its own variable."""


@dataclass(frozen=True)
class Fixed(Relation):
    """A constant, which has no variable and does not enter scores."""

    value: float

    @property
    def size(self) -> int:
        return 0

    def reduce(self, values: Floats) -> Floats:
        return values[:0]

    def restore(self, variables: Floats, values: Floats) -> Floats:
        return np.full((1, values.shape[1]), self.value)


@dataclass(frozen=True)
class Derived(Relation):
    """A column that its sources determine. Its variable is IMPLIED, unless just one side is missing.

    With no targets, the rule restores nothing: `column` is given, and rows that contradict it are refused.
    """

    column: int

    @abstractmethod
    def predict(self, values: Floats) -> Floats:
        """NaN where the sources say nothing, or that the cell is missing."""

    def disagrees(self, values: Floats, predicted: Floats) -> Flags:
        return np.abs(values[self.column] - predicted) > 0

    def reduce(self, values: Floats) -> Floats:
        own = values[list(self.targets)]
        return np.where(np.isnan(own) == np.isnan(self.predict(values)), IMPLIED, own)

    def restore(self, variables: Floats, values: Floats) -> Floats:
        return np.where(variables == IMPLIED, self.predict(values), variables)

    def broken(self, values: Floats) -> Flags:
        return self.disagrees(values, self.predict(values))

    def describe(self, names: Sequence[Name]) -> str:
        return f"{names[self.column]} follows from {names[self.sources[0]]}"
