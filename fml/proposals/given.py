"""A user's torch distribution as a proposal. Its support is the model's domain."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Generator, Tensor
from torch.distributions import Distribution

from fml.domains.blocks import Uncharted
from fml.domains.constraints import UnknownDomainError, blocks_of, support_of
from fml.domains.domain import Domain
from fml.proposals.base import Proposal
from fml.randomness import DrawingFrom, make_generator

DistributionLike = Distribution | Sequence[Distribution]
"""A distribution over rows, or independent ones over consecutive columns."""


class GivenProposal(Proposal):
    """Served on the device and in the precision of `like`; by default, in the distribution's own."""

    def __init__(self, distribution: DistributionLike, like: Tensor | None = None) -> None:
        super().__init__()
        self.factors: list[Any] = list(distribution) if isinstance(distribution, Sequence) else [distribution]
        for factor in self.factors or [distribution]:
            if not isinstance(factor, Distribution):
                raise TypeError(f"The proposal must be a torch Distribution; got {type(factor).__name__}.")
            if len(shape := (*factor.batch_shape, *factor.event_shape)) > 1:
                raise ValueError(f"The proposal must draw single rows; its draws are shaped {shape}.")
        with DrawingFrom(make_generator(0, torch.device("cpu"))):
            self.examples = [factor.sample() for factor in self.factors]
        if like is None:
            floating = (example for example in self.examples if example.is_floating_point())
            like = next(floating, self.examples[0].to(torch.get_default_dtype()))
        blocks = []
        for factor, example in zip(self.factors, self.examples, strict=True):
            try:
                blocks += blocks_of(support_of(factor), example.numel(), like)
            except UnknownDomainError:
                blocks.append(Uncharted(support_of(factor), example.flatten(), like))
        self.domain = Domain(blocks)

    @torch.no_grad()
    def sample_rows(self, count: int, rng: Generator | None = None) -> Tensor:
        with nullcontext() if rng is None else DrawingFrom(rng):
            parts = [factor.sample(torch.Size([count])) for factor in self.factors]
        return torch.cat([part.reshape(count, -1).to(self.domain.low) for part in parts], -1)

    def row_log_prob(self, rows: Tensor) -> Tensor:
        """Outside the support it is -inf, and not an error."""
        inside = self.domain.contains(rows) & rows.isfinite().all(-1)
        parts = rows.split([example.numel() for example in self.examples], -1)
        total = rows.new_zeros(len(rows))
        for factor, example, part in zip(self.factors, self.examples, parts, strict=True):
            safe = torch.where(inside.unsqueeze(-1).to(example.device), part.to(example), example)
            total = total + factor.log_prob(safe.view(-1, *example.shape)).view(len(rows), -1).sum(-1).to(rows)
        return total.masked_fill(~inside, -math.inf)

    @torch.no_grad()
    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        points = self.domain.to_points(self.sample_rows(count, rng))
        return points, self.log_prob(points)

    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        rows, log_volumes = self.domain.to_rows(points)
        return self.row_log_prob(rows) + log_volumes
