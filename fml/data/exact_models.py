"""Unnormalised models whose normaliser can still be computed exactly, as oracles for methods that cannot use it.

Each is an exponential family, ψ = -θ · statistics(x), with θ starting at zero.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.distributions import constraints
from torch.nn.functional import one_hot

from fml.domains.constraints import circle, sphere

QUADRATURE_NODES, SAMPLING_CELLS = 64, 1500


class ExactModel(nn.Module, ABC):
    domain: constraints.Constraint

    def __init__(self, size: int) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.zeros(size))

    def forward(self, rows: Tensor) -> Tensor:
        return -self.statistics(rows) @ self.theta

    @abstractmethod
    def statistics(self, rows: Tensor) -> Tensor: ...

    @abstractmethod
    def log_partition(self, theta: Tensor) -> Tensor:
        """Differentiable, at a θ in double precision."""

    @abstractmethod
    def sample(self, theta: Tensor, count: int, rng: Generator) -> Tensor:
        """Exact, independent rows."""

    def information(self, theta: Tensor) -> Tensor:
        """Fisher's, for one row."""
        return torch.autograd.functional.hessian(self.log_partition, theta)

    def maximum_likelihood(self, rows: Tensor, start: Tensor) -> Tensor:
        """From a `start` that is close, such as the truth, whose information then serves every Newton step."""
        mean, theta, inverse = self.statistics(rows.double()).mean(0), start, self.information(start).inverse()
        for _ in range(200):
            gap = mean - torch.autograd.functional.jacobian(self.log_partition, theta)
            if len(rows) * gap @ inverse @ gap < 1e-5:
                return theta
            theta = theta + 0.7 * inverse @ gap
        raise ValueError("Newton's method did not converge: the start is too far away, or no maximum exists.")


class Lattice(ExactModel):
    """A square grid with free edges, each of whose sites takes the levels 0 to `levels` - 1.

    Its transfer matrix is applied one site at a time, to a table over the states of the last `side` sites.
    """

    edges: Tensor

    def __init__(self, side: int, levels: int) -> None:
        sites = torch.arange(side * side).view(side, side)
        pairs = [(sites[:, :-1], sites[:, 1:]), (sites[:-1], sites[1:])]
        edges = torch.cat([torch.stack([first.flatten(), second.flatten()]) for first, second in pairs], 1)
        super().__init__(edges.shape[1] + side * side * (levels - 1))
        self.side, self.levels, self.domain = side, levels, constraints.integer_interval(0, levels - 1)
        self.register_buffer("edges", edges)

    @abstractmethod
    def tables(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Log potentials of the edges, (edges, levels, levels), and of the sites, (sites, levels)."""

    def log_partition(self, theta: Tensor) -> Tensor:
        return self._sweep(self._factors(theta))[1]

    def sample(self, theta: Tensor, count: int, rng: Generator) -> Tensor:
        """Backwards through the sweep: each step recovers the site that the forward step summed out."""
        factors, older = self._factors(theta), self.levels ** (self.side - 1)
        messages, rows = self._sweep(factors)[0], []
        state = torch.multinomial(messages[-1], count, replacement=True, generator=rng)
        for factor, message in zip(factors.flip(0), messages[-2::-1], strict=True):
            kept, site = state // self.levels, state % self.levels
            weights = message.view(self.levels, older)[:, kept] * factor[:, kept % self.levels, site]
            state = torch.multinomial(weights.T, 1, generator=rng)[:, 0] * older + kept
            rows.append(site)
        return torch.stack(rows[::-1], 1).float()

    def _factors(self, theta: Tensor) -> Tensor:
        """For each site, a table over (the site above, the site before, itself)."""
        of_edges, of_sites = self.tables(theta)
        blank, half = of_edges.new_zeros(self.side**2, self.levels, self.levels), len(of_edges) // 2
        left = blank.index_copy(0, self.edges[1, :half], of_edges[:half])
        above = blank.index_copy(0, self.edges[1, half:], of_edges[half:])
        return (above[:, :, None] + left[:, None] + of_sites[:, None, None]).exp()

    def _sweep(self, factors: Tensor) -> tuple[list[Tensor], Tensor]:
        message, total = factors.new_zeros(self.levels**self.side), factors.new_zeros(())
        message[0] = 1
        messages = [message]
        for factor in factors:
            message = torch.einsum("aml,als->mls", message.view(self.levels, -1, self.levels), factor).flatten()
            message, total = message / message.sum(), total + message.sum().log()
            messages.append(message)
        return messages, total


class Ising(Lattice):
    """Rows of 0 and 1 stand for spins of -1 and 1. θ is a coupling for each edge, then a field for each site."""

    def __init__(self, side: int) -> None:
        super().__init__(side, 2)

    def statistics(self, rows: Tensor) -> Tensor:
        spins = 2 * rows.T.contiguous() - 1
        return torch.cat([spins[self.edges[0]] * spins[self.edges[1]], spins]).T

    def tables(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        spins, edges = theta.new_tensor([-1, 1]), self.edges.shape[1]
        return theta[:edges, None, None] * spins.outer(spins), theta[edges:, None] * spins


class Potts(Lattice):
    """θ is a reward on each edge for equal levels, then a field for each site's levels but the first."""

    def statistics(self, rows: Tensor) -> Tensor:
        levels = one_hot(rows.long(), self.levels)[..., 1:].flatten(1)
        return torch.cat([rows[:, self.edges[0]] == rows[:, self.edges[1]], levels], 1).to(rows)

    def tables(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        edges = self.edges.shape[1]
        fields = nn.functional.pad(theta[edges:].view(-1, self.levels - 1), (1, 0))
        return theta[:edges, None, None] * torch.eye(self.levels).to(theta), fields


class Chain(ExactModel):
    """Continuous columns that interact with their neighbours alone, so that quadrature is a product of matrices."""

    span: tuple[float, float]
    """Where each column has all but a negligible part of its mass."""

    def __init__(self, columns: int) -> None:
        super().__init__(3 * columns - 1)
        self.columns = columns

    @abstractmethod
    def single(self, values: Tensor) -> Tensor:
        """Two statistics of each value, in a new last axis."""

    @abstractmethod
    def pair(self, first: Tensor, second: Tensor) -> Tensor: ...

    def statistics(self, rows: Tensor) -> Tensor:
        return torch.cat([self.single(rows).flatten(1), self.pair(rows[:, :-1], rows[:, 1:])], 1)

    def log_partition(self, theta: Tensor) -> Tensor:
        nodes, weights = map(torch.tensor, np.polynomial.legendre.leggauss(QUADRATURE_NODES))
        low, high = self.span
        return self._sweep(theta, low + (high - low) * (nodes + 1) / 2, (high - low) / 2 * weights)[1]

    def sample(self, theta: Tensor, count: int, rng: Generator) -> Tensor:
        """Backwards along the chain, on cells that are too fine for a test to tell from the density."""
        low, high = self.span
        cell = (high - low) / SAMPLING_CELLS
        nodes = low + cell * (torch.arange(SAMPLING_CELLS).double() + 0.5)
        messages, drawn = self._sweep(theta, nodes, torch.ones_like(nodes))[0], []
        index, pairs = torch.zeros(count, dtype=torch.long), self.pair(nodes[:, None], nodes)
        cumulative, chosen = torch.empty_like(pairs), pairs.new_empty(count, SAMPLING_CELLS)
        for message, coupling in zip(messages[::-1], [0, *theta[2 * self.columns :].flip(0)], strict=True):
            torch.mul(pairs, coupling, out=cumulative).exp_().mul_(message).cumsum_(1)
            marks = cumulative[index, -1:] * torch.rand(count, 1, generator=rng)
            index = torch.searchsorted(torch.index_select(cumulative, 0, index, out=chosen), marks)[:, 0]
            drawn.append(nodes[index] + cell * (0.999 * torch.rand(count, generator=rng) - 0.499))
        return torch.stack(drawn[::-1], 1).float()

    def _sweep(self, theta: Tensor, nodes: Tensor, weights: Tensor) -> tuple[list[Tensor], Tensor]:
        factors = weights * (theta[: 2 * self.columns].view(-1, 2) @ self.single(nodes).T).exp()
        pairs, total = self.pair(nodes[:, None], nodes), theta.new_zeros(())
        messages: list[Tensor] = []
        for column, message in enumerate(factors):
            if messages:
                message = message * (messages[-1] @ (theta[2 * self.columns + column - 1] * pairs).exp_())
            messages.append(message / message.sum())
            total = total + message.sum().log()
        return messages, total


class NonNegativeGaussian(Chain):
    """A Gaussian graphical model cut to x ≥ 0. θ multiplies x and -x² / 2 for each column, then -x x'."""

    domain, span = constraints.positive, (0.0, 9.0)

    def single(self, values: Tensor) -> Tensor:
        return torch.stack([values, -values.square() / 2], -1)

    def pair(self, first: Tensor, second: Tensor) -> Tensor:
        return -first * second


class VonMisesChain(Chain):
    """Angles. θ multiplies cos x and sin x for each column, then cos(x - x')."""

    domain, span = circle, (-math.pi, math.pi)

    def single(self, values: Tensor) -> Tensor:
        return torch.stack([values.cos(), values.sin()], -1)

    def pair(self, first: Tensor, second: Tensor) -> Tensor:
        return (first - second).cos()


class Bingham(ExactModel):
    """ψ = x'Ax on the sphere. θ is A's upper triangle without its last entry, which is 0 because x'x is constant."""

    domain = sphere
    pairs: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__(columns * (columns + 1) // 2 - 1)
        self.columns = columns
        self.register_buffer("pairs", torch.triu_indices(columns, columns)[:, :-1])

    def statistics(self, rows: Tensor) -> Tensor:
        return -rows[:, self.pairs[0]] * rows[:, self.pairs[1]]

    def matrix(self, theta: Tensor) -> Tensor:
        upper = theta.new_zeros(self.columns, self.columns).index_put(tuple(self.pairs), theta)
        return (upper + upper.T) / 2

    def log_partition(self, theta: Tensor) -> Tensor:
        """Z is an inverse Laplace transform, 2 π^(d/2) (1 / 2πi) ∫ e^s Π (s + λ)^(-1/2) ds, here along a parabola."""
        values = torch.linalg.eigvalsh(self.matrix(theta))
        lowest, vertex = values[0].detach(), max(1.0, self.columns / 4)
        steps = 1 + 1j * torch.linspace(-8, 8, 1601, dtype=torch.float64)
        path = vertex * steps.square()
        integrand = (path - (path.unsqueeze(-1) + values - lowest).log().sum(-1) / 2).exp() * vertex * steps / math.pi
        return torch.trapezoid(integrand.real, dx=0.01).log() - lowest + math.log(2 * math.pi ** (self.columns / 2))

    def sample(self, theta: Tensor, count: int, rng: Generator) -> Tensor:
        """By rejection from an angular central Gaussian (Kent, Ganeiber and Mardia, 2018)."""
        values, vectors = torch.linalg.eigh(self.matrix(theta))
        values, b, d = values - values[0], 1.0, self.columns
        for _ in range(100):
            b = b * float((1 / (b + 2 * values)).sum())
        kept = theta.new_empty(0, d)
        while len(kept) < count:
            rows = nn.functional.normalize(torch.randn(4 * count, d, generator=rng) / (1 + 2 * values / b).sqrt())
            energies = rows.square() @ values
            log_ratios = d / 2 * ((b + 2 * energies) / d).log() + (d - b) / 2 - energies
            kept = torch.cat([kept, rows[torch.rand(len(rows), generator=rng).log() < log_ratios]])
        return (kept[:count] @ vectors.T).float()


class Instance(NamedTuple):
    model: ExactModel
    theta: Tensor

    def sample(self, count: int, seed: int) -> Tensor:
        return self.model.sample(self.theta, count, torch.Generator().manual_seed(seed))


def instance(kind: str, size: int) -> Instance:
    """A model at θ = 0, and true parameters that vary about strong interactions. `size` is a side or the columns."""
    rng = torch.Generator().manual_seed(1)

    def about(centre: float, spread: float, count: int) -> Tensor:
        return centre + spread * (2 * torch.rand(count, generator=rng).double() - 1)

    edges = 2 * size * (size - 1)
    match kind:
        case "ising":  # 0.44 is the critical coupling of an infinite grid.
            return Instance(Ising(size), torch.cat([about(0.44, 0.1, edges), about(0, 0.1, size**2)]))
        case "potts":
            return Instance(Potts(size, 3), torch.cat([about(0.9, 0.2, edges), about(0, 0.2, 2 * size**2)]))
        case "non-negative":
            singles = torch.stack([about(0, 0.3, size), about(1.3, 0.2, size)], 1).flatten()
            return Instance(NonNegativeGaussian(size), torch.cat([singles, 0.45 * about(0, 1, size - 1).sign()]))
        case "von-mises":
            return Instance(VonMisesChain(size), torch.cat([about(0, 1.5, 2 * size), about(2, 1, size - 1)]))
        case "bingham":
            return Instance(Bingham(size), about(0, 4, size * (size + 1) // 2 - 1))
    raise ValueError(f"Unknown model {kind!r}.")
