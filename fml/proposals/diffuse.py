"""A proposal with independent coordinates that is much wider than anything seen so far."""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import logsigmoid

from fml.domains.domain import LINES, Domain
from fml.proposals.base import Proposal
from fml.proposals.logistic import log_interval_mass
from fml.randomness import uniform

LOG_SCALE_LIMIT = 1.5  # A logarithm or logit with this scale already spans several orders of magnitude.


class Diffuse(Proposal):
    """Logistic on each line, a rounded logistic on each count, and uniform on each angle and category."""

    def __init__(self, domain: Domain, centre: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.centre, self.scale = centre, scale
        self.lines, self.counts = domain.mask(*LINES), domain.mask("count")
        self.angles, self.categories = domain.mask("angle"), domain.mask("category")
        self.low, self.high = centre.new_tensor([axis[1:] for axis in domain.axes]).T
        self.spans = torch.where(self.categories, self.high - self.low + 1, 2 * math.pi)
        self.constant = -self.spans[self.angles | self.categories].log().sum() - scale[self.lines].log().sum()
        self.has_lines, self.has_counts = bool(self.lines.any()), bool(self.counts.any())

    @classmethod
    def standard(cls, domain: Domain) -> "Diffuse":
        """For when nothing is known. It is uniform on an interval."""
        low, high = domain.low.new_tensor([axis[1:] for axis in domain.axes], dtype=torch.float64).T
        return cls(domain, torch.zeros_like(low).clamp(low, high), torch.where((high - low).isfinite(), high - low, 1))

    @classmethod
    def around(cls, domain: Domain, points: Tensor, width: float) -> "Diffuse":
        """`width` times as wide as the points, or wider where they are close to constant on a bounded axis."""
        centre, deviations = domain.deviations(points)
        spread = deviations.abs().mean(0).clamp_min(1e-7 * centre.abs() + 1e-30)
        scale = torch.where(domain.mask("count"), (width * spread).clamp_min(1), width * spread)
        bounded = spread.clamp_min(LOG_SCALE_LIMIT * min(1.0, width / 10))
        return cls(domain, centre, torch.where(domain.mask("log", "logit"), bounded, scale))

    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        uniforms = uniform(rng, count, len(self.centre), dtype=torch.float64)
        points = self.centre + self.scale * uniforms.logit()
        points = torch.where(self.counts, points.round().clamp(self.low, self.high), points)
        points = torch.where(self.categories, self.low + (self.spans * uniforms).floor(), points)
        points = torch.where(self.angles, self.spans * (uniforms - 0.5), points)
        return points, self.log_prob(points)

    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        total = self.constant.expand(len(points))
        if self.has_lines:
            standard = (points - self.centre) / self.scale
            total = total + (2 * logsigmoid(standard) - standard) @ self.lines.double()
        if self.has_counts:
            cells = points.detach()
            lower = (cells - 0.5 - self.centre) / self.scale
            masses = log_interval_mass(lower, 1 / self.scale, cells <= self.low, cells >= self.high)
            total = total + masses @ self.counts.double()
        return total
