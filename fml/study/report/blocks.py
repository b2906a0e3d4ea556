"""What a family's section is made of."""

from dataclasses import dataclass, field
from enum import StrEnum

import pandas as pd
from matplotlib.figure import Figure


class Verdict(StrEnum):
    YES = "yes"
    PARTLY = "in part"
    NO = "no"

    @classmethod
    def of(cls, holds: "pd.Series[bool] | list[bool]") -> "Verdict":
        """From whether a claim holds in each case."""
        return cls.YES if all(holds) else cls.PARTLY if any(holds) else cls.NO


@dataclass(frozen=True)
class Finding:
    claim: str
    verdict: Verdict
    evidence: str


@dataclass(frozen=True)
class Table:
    """`mean` and `spread` share their labels. `best` marks the cells to set in bold."""

    name: str
    caption: str
    mean: pd.DataFrame
    spread: pd.DataFrame | None = None
    best: pd.DataFrame | None = None
    digits: int = 2


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Prose:
    """Markdown written by the project, never by a user."""

    text: str


Block = Table | Chart | Prose


@dataclass
class Section:
    """One experiment's part of the report, below the question that its notebook's first cell asks."""

    findings: list[Finding] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    def __add__(self, other: "Section") -> "Section":
        return Section(self.findings + other.findings, self.blocks + other.blocks)
