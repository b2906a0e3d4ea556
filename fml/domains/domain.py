"""A model's domain: its blocks of columns side by side, on one device and in one precision."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from fml.domains.blocks import Block, Uncharted, wrapped
from fml.domains.constraints import DomainLike, blocks_of

LINES = ("real", "log", "logit")
"""The kinds of axis that are the whole real line."""


class Domain:
    """Energies see rows, in their own precision. Proposals and kernels see points, in double precision."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = list(blocks)
        self.axes = [axis for block in blocks for axis in block.axes]
        self.low, self.high = torch.cat([block.low for block in blocks]), torch.cat([block.high for block in blocks])
        self.columns, self.device, self.dtype = len(self.low), self.low.device, self.low.dtype
        self.names = {block.name for block in blocks}
        self._row_widths, self._point_widths = [b.columns for b in blocks], [len(b.axes) for b in blocks]

    @classmethod
    def of(cls, domain: DomainLike, columns: int | None, like: Tensor) -> "Domain":
        return cls(blocks_of(domain, columns, like))

    @property
    def charted(self) -> bool:
        return Uncharted.name not in self.names

    @property
    def layout(self) -> list[object]:
        """Equal for equal domains."""
        return [(block.name, block.limits) for block in self.blocks]

    def mask(self, *kinds: str) -> Tensor:
        """Which axes are of these kinds."""
        return torch.tensor([axis.kind in kinds for axis in self.axes], device=self.device)

    def require(self, what: str, *names: str) -> None:
        """Refuse a method that serves only the blocks with these names."""
        if others := sorted(self.names - set(names)):
            raise ValueError(f"{what} cannot serve {' or '.join(others)} columns. It takes: {', '.join(names)}.")

    def contains(self, rows: Tensor) -> Tensor:
        return self._cells_inside(rows).all(-1)

    def to_rows(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Rows, and the log of the volume of rows that a unit of the points becomes there."""
        parts = points.split(self._point_widths, -1) if len(self.blocks) > 1 else [points]
        mapped = [block.to_rows(part) for block, part in zip(self.blocks, parts, strict=True)]
        rows = torch.cat([rows for rows, _ in mapped], -1) if len(mapped) > 1 else mapped[0][0]
        total = points.new_zeros(len(points))
        for _, log_volumes in mapped:
            total = total + log_volumes
        return rows, total

    def to_points(self, rows: Tensor) -> Tensor:
        parts = rows.split(self._row_widths, -1)
        return torch.cat([block.to_points(part) for block, part in zip(self.blocks, parts, strict=True)], -1)

    def on_edge(self, rows: Tensor) -> Tensor:
        """Which rows have a continuous cell that rounding cannot tell from its limit."""
        found = torch.zeros_like(rows[:, 0], dtype=torch.bool)
        for block, part in zip(self.blocks, rows.split(self._row_widths, -1), strict=True):
            if block.name in ("half-line", "interval"):
                found |= block.on_edge(part)
        return found

    def projected(self, rows: Tensor) -> Tensor:
        """With what rounding left just off a simplex or a sphere put back on it."""
        norms = {"simplex": 1, "sphere": 2}
        parts = zip(self.blocks, rows.split(self._row_widths, -1), strict=True)
        return torch.cat(
            [normalize(part, norms[block.name]) if block.name in norms else part for block, part in parts], -1
        )

    def deviations(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The points' centre, and their differences from it. Both go the short way round a circle."""
        angles = self.mask("angle")
        centre = torch.where(angles, points.sin().mean(0).atan2(points.cos().mean(0)), points.mean(0))
        return centre, torch.where(angles, wrapped(points - centre), points - centre)

    def as_rows(self, values: Any, name: str) -> Tensor:
        rows = as_table(values, name, self.low)
        if rows.shape[1] != self.columns:
            raise ValueError(
                f"{name} must be shaped (rows, {self.columns}) to match the model; got {tuple(rows.shape)}."
            )
        return rows

    def require_inside(self, rows: Tensor, name: str, whose: str = "the domain") -> None:
        if len(outside := (~self._cells_inside(rows)).nonzero()):
            row, column = outside[0].tolist()
            block = [block for block in self.blocks for _ in range(block.columns)][column]
            raise ValueError(
                f"{len(outside[:, 0].unique())} rows of {name} lie outside {whose}, first row {row}. Its column "
                f"{column} is {float(rows[row, column]):g}, and the domain there is {block.name}, from "
                f"{float(self.low[column]):g} to {float(self.high[column]):g}."
            )

    def _cells_inside(self, rows: Tensor) -> Tensor:
        parts = rows.split(self._row_widths, -1)
        return torch.cat([block.contains(part) for block, part in zip(self.blocks, parts, strict=True)], -1)


def as_table(values: Any, name: str, like: Tensor) -> Tensor:
    """An array, DataFrame or tensor as finite (n, columns) numbers. A vector is one column."""
    try:
        table = values.detach() if isinstance(values, Tensor) else torch.tensor(np.array(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers alone: {error}") from error
    table = (table.unsqueeze(-1) if table.ndim == 1 else table).to(like)
    if table.ndim != 2 or table.numel() == 0:
        raise ValueError(f"{name} must be shaped (rows, columns); got {tuple(table.shape)}.")
    if len(broken := (~table.isfinite().all(-1)).nonzero()):
        raise ValueError(
            f"{name} has NaN or infinite values in {len(broken)} rows, first in row {int(broken[0])}. "
            "Drop or fill them."
        )
    return table
