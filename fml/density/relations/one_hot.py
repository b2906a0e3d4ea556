"""Neighbouring flags of which at most one is set, as a single category."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fml.density.arrays import Flags, Floats
from fml.density.kinds.base import Name
from fml.density.relations.base import Relation

MIN_EXPECTED_CLASHES = 8.0


@dataclass(frozen=True)
class OneHot(Relation):
    """Its variable is 0 if no flag is set, and otherwise the flag's position counted from 1."""

    def reduce(self, values: Floats) -> Floats:
        flags = values[list(self.targets)]
        return np.where(self.broken(values), -1.0, np.arange(1, len(flags) + 1) @ flags)[None]

    def restore(self, variables: Floats, values: Floats) -> Floats:
        return (variables == np.arange(1, len(self.targets) + 1)[:, None]) + 0 * variables

    def broken(self, values: Floats) -> Flags:
        flags = values[list(self.targets)]
        return (flags.sum(0) > 1) | (np.abs(flags - flags**2) > 0).any(0)

    def describe(self, names: Sequence[Name]) -> str:
        return f"{names[self.targets[0]]} to {names[self.targets[-1]]} are one-hot codes"


def find_one_hot(values: Floats, observations: Floats, candidates: Sequence[int]) -> Iterator[OneHot]:
    runs: list[list[int]] = []
    taken = np.ones(values.shape[1], bool)
    for column in (j for j in candidates if ((values[j] == 0) | (values[j] == 1)).all()):
        is_set = values[column] == 1
        if not runs or runs[-1][-1] != column - 1 or (taken & is_set).any():
            runs.append([])
            taken = np.zeros_like(taken)
        runs[-1].append(column)
        taken |= is_set
    for run in runs:
        counts = values[run] @ observations
        expected = (counts.sum() ** 2 - counts @ counts) / 2 / observations.sum()
        if len(run) > 1 and expected >= MIN_EXPECTED_CLASHES / (2 if counts.sum() == observations.sum() else 1):
            yield OneHot(tuple(run), ())
