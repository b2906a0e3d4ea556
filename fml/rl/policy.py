"""The policy, as a sampler of actions before their tanh, given a state."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from fml.networks import mlp
from fml.samplers.trainers import ConditionalSampler


class Outline(NamedTuple):
    """Logistic distributions, (states, 1, columns). At centre 0 and scale 1, their tanh is uniform.

    Unlike a Gaussian's, their slope is bounded, so an outline that lags cannot push the policy away without end.
    """

    centre: Tensor
    scale: Tensor

    def sample(self, draws: int) -> Tensor:
        uniform = torch.rand(len(self.centre), draws, self.centre.shape[-1], device=self.centre.device)
        return self.centre + self.scale * uniform.logit(1e-6) / 2

    def log_prob(self, rows: Tensor) -> Tensor:
        return log_tanh_jacobian((rows - self.centre) / self.scale) - (2 * self.scale).log().sum(-1)


class Policy(ConditionalSampler):
    """A network of the state and of noise, which can have several modes and has no density of its own.

    Its outline, which `tracker` fits to its actions, is the proposal of every integral over actions. A uniform
    proposal is valid too, but hardly ever lands where a confident policy acts.
    """

    def __init__(self, state_width: int, action_width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.action_width = action_width
        self.network = mlp(action_width + state_width, hidden, action_width, nn.ReLU)
        self.tracker = mlp(state_width, hidden, 2 * action_width, nn.ReLU)

    def forward(self, contexts: Tensor, draws: int) -> Tensor:
        noise = torch.randn(len(contexts), draws, self.action_width, device=contexts.device)
        # The noise also skips the network, so that an untrained policy explores.
        return self.network(beside(noise, contexts)) + 0.5 * noise

    def features(self, rows: Tensor, contexts: Tensor) -> Tensor:
        return beside(rows.tanh(), contexts)

    def outline(self, states: Tensor) -> Outline:
        centre, spread = self.tracker(states).unsqueeze(1).chunk(2, -1)
        return Outline(centre, softplus(spread) + 1e-3)

    def proposal_log_prob(self, rows: Tensor, contexts: Tensor) -> Tensor:
        with torch.no_grad():
            outline = self.outline(contexts)
        return outline.log_prob(rows)

    @torch.no_grad()
    def propose(self, contexts: Tensor, draws: int) -> Tensor:
        return self.outline(contexts).sample(draws)

    def cover(self, states: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        """Actions and their log densities: half from the outline, and half uniform, to see what it overlooks."""
        outline, near = self.outline(states), draws // 2
        uniform = Outline(torch.zeros_like(outline.centre), torch.ones_like(outline.scale))
        rows = torch.cat([outline.sample(near), uniform.sample(draws - near)], 1)
        by_outline = outline.log_prob(rows) - log_tanh_jacobian(rows) + math.log(near / draws)
        by_uniform = math.log(1 - near / draws) - self.action_width * math.log(2)
        return rows.tanh(), torch.logaddexp(by_outline, rows.new_tensor(by_uniform))


def beside(rows: Tensor, states: Tensor) -> Tensor:
    """Each of the (states, draws, columns) rows, followed by its state."""
    return torch.cat([rows, states.unsqueeze(1).expand(-1, rows.shape[1], -1)], -1)


def log_tanh_jacobian(rows: Tensor) -> Tensor:
    return 2 * (math.log(2) - rows - softplus(-2 * rows)).sum(-1)
