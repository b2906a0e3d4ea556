"""What a proposal is, and a mixture of several."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn

from fml.randomness import uniform

CHUNK = 4096  # Rows at a time: few enough to stay in the cache, and enough to hide Python's overhead.


class Proposal(nn.Module, ABC):
    """Points are (n, axes), and points and log densities are double. A context, if there is one, is (n, width)."""

    @abstractmethod
    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Independent points and their log densities, without gradients."""

    @abstractmethod
    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor: ...

    @torch.no_grad()
    def score(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        """`log_prob` in bounded memory, without gradients."""
        return torch.cat([self.log_prob(points[part], take(context, part)) for part in chunks(len(points))])


class Mixture(Proposal):
    def __init__(self, members: Sequence[Proposal], shares: Tensor) -> None:
        super().__init__()
        self.members, self.shares = list(members), shares.double() / shares.sum()

    @torch.no_grad()
    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        chosen = pick(self.shares.log().unsqueeze(-1), uniform(rng, count))
        parts, order = [], []
        for number, member in enumerate(self.members):
            if len(index := (chosen == number).nonzero()[:, 0]):
                points, own = member.sample(len(index), rng, take(context, index))
                each = [own if other is member else other.score(points, take(context, index)) for other in self.members]
                parts.append((points, self._mixed(each)))
                order.append(index)
        unsorted = torch.cat(order).argsort()
        return torch.cat([points for points, _ in parts])[unsorted], torch.cat([logs for _, logs in parts])[unsorted]

    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        return self._mixed([member.log_prob(points, context) for member in self.members])

    def _mixed(self, log_probs: list[Tensor]) -> Tensor:
        return (torch.stack(log_probs, -1) + self.shares.log()).logsumexp(-1)


class AtContext(Proposal):
    """A conditional proposal, held at one context."""

    def __init__(self, proposal: Proposal, context: Tensor) -> None:
        super().__init__()
        self.proposal, self.context = proposal, context

    def sample(self, count: int, rng: Generator, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.proposal.sample(count, rng, self.context.expand(count, -1))

    def log_prob(self, points: Tensor, context: Tensor | None = None) -> Tensor:
        return self.proposal.log_prob(points, self.context.expand(len(points), -1))


def chunks(count: int, size: int = CHUNK) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def take(context: Tensor | None, index: Tensor | slice) -> Tensor | None:
    return None if context is None else context[index]


def pick(logits: Tensor, uniforms: Tensor) -> Tensor:
    """The category of (*, categories, n) logits that each of (*, n) uniform numbers falls in."""
    cumulative = logits.softmax(-2).cumsum(-2)
    return (cumulative[..., :-1, :] < uniforms.unsqueeze(-2)).sum(-2)
