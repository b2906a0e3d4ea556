"""Encoded rows as tensors, and the places that a table's variables take in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from fml.density.arrays import Floats
from fml.density.variables.body import Body
from fml.density.variables.variable import NEVER, Encoded, Variable

VIEWS = 2
STATE_CLASSES = (2, 5, 12, 30, 64)  # Variables with similar numbers of states are padded to share one product.


@dataclass(frozen=True)
class Batch:
    centres: Tensor  # (views, bodies, n)
    widths: Tensor  # (views, bodies, n)
    in_body: Tensor  # (bodies, n), as 0 or 1
    features: Tensor  # (features, n)
    states: Tensor  # (networks, n), like the two below
    via_atom: Tensor
    via_body: Tensor

    def __len__(self) -> int:
        return self.states.shape[-1]

    def map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch(*(function(getattr(self, part.name)) for part in fields(self)))

    def rows(self, index: slice | Tensor) -> "Batch":
        return self.map(lambda part: part[..., index])


@dataclass(frozen=True)
class Wiring:
    """A variable gets a network unless it is given or certain. Those with a body come first, then by their states."""

    variables: Sequence[Variable]

    @cached_property
    def networks(self) -> list[int]:
        free = [j for j, each in enumerate(self.variables) if not each.given and (each.body or each.states > 1)]
        return sorted(free, key=lambda j: (self.variables[j].body is None, self.variables[j].states))

    @cached_property
    def bodies(self) -> list[int]:
        """The given variables with a body, and then the networks'."""
        given = [j for j, each in enumerate(self.variables) if each.given]
        return [j for j in (*given, *self.networks) if self.variables[j].body]

    @cached_property
    def given_bodies(self) -> int:
        return sum(self.variables[j].given for j in self.bodies)

    @cached_property
    def modelled_bodies(self) -> list[Body]:
        return [body for j in self.networks if (body := self.variables[j].body)]

    @cached_property
    def state_groups(self) -> list[list[int]]:
        """The variables of each state head. They are the last of `networks`, in order."""
        stateful = [j for j in self.networks if self.variables[j].states > 1]
        classes = groupby(stateful, lambda j: np.searchsorted(STATE_CLASSES, self.variables[j].states))
        return [list(group) for _, group in classes]

    @cached_property
    def owners(self) -> list[int]:
        """The variable that each of a network's inputs describes: residuals, normal scores, and then features."""
        return [*self.bodies, *self.bodies, *(j for j, each in enumerate(self.variables) for _ in range(each.width))]

    def encode(self, values: Floats) -> list[Encoded]:
        return [variable.encode(cells) for variable, cells in zip(self.variables, values, strict=True)]

    def batch(self, encoded: Sequence[Encoded]) -> Batch:
        count = len(encoded[0].states)

        def stacked(part: str, chosen: Sequence[int], *shape: int, dtype: type = np.float32) -> Tensor:
            table: np.ndarray = np.empty((*shape, len(chosen), count), dtype)
            for row, j in enumerate(chosen):
                table[..., row, :] = getattr(encoded[j], part)
            return torch.from_numpy(table)

        return Batch(
            stacked("centres", self.bodies, VIEWS),
            stacked("widths", self.bodies, VIEWS),
            (stacked("via_body", self.bodies) > NEVER / 2).float(),
            torch.from_numpy(np.concatenate([each.features for each in encoded], dtype=np.float32)),
            stacked("states", self.networks, dtype=np.int64),
            stacked("via_atom", self.networks),
            stacked("via_body", self.networks),
        )
