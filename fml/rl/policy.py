"""The policy, as a sampler of actions before their tanh, given a state."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn.functional import softplus

from fml.networks import GaussianHead, mlp
from fml.samplers.trainers import ConditionalSampler


class Policy(ConditionalSampler):
    """A network of the state and of noise, which can have several modes and has no density of its own.

    `outline` is a Gaussian that tracks it, and is the proposal of every integral over actions. A uniform
    proposal is valid too, but hardly ever lands where a confident policy acts.
    """

    def __init__(self, state_width: int, action_width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.action_width = action_width
        self.network = mlp(action_width + state_width, hidden, action_width, nn.ReLU)
        self.outline = nn.Sequential(mlp(state_width, hidden, 2 * action_width, nn.ReLU), GaussianHead())

    def forward(self, contexts: Tensor, draws: int) -> Tensor:
        noise = torch.randn(len(contexts), draws, self.action_width, device=contexts.device)
        # The noise also skips the network, so that an untrained policy explores.
        return self.network(beside(noise, contexts)) + 0.5 * noise

    def features(self, rows: Tensor, contexts: Tensor) -> Tensor:
        return beside(rows.tanh(), contexts)

    def proposal(self, states: Tensor) -> Normal:
        return self.outline(states.unsqueeze(1))

    def propose(self, rows: Tensor, contexts: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            proposal = self.proposal(contexts)
        return proposal.log_prob(rows).sum(-1), proposal.loc + proposal.scale * torch.randn_like(rows)

    def cover(self, states: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        """Actions and their log densities: half from the outline, and half uniform, to see what it overlooks."""
        outline, near = self.proposal(states), draws // 2
        noise = torch.randn(len(states), near, self.action_width, device=states.device)
        uniform = torch.rand(len(states), draws - near, self.action_width, device=states.device).logit(1e-6) / 2
        rows = torch.cat([outline.loc + outline.scale * noise, uniform], 1)
        by_outline = outline.log_prob(rows).sum(-1) - log_tanh_jacobian(rows) + math.log(near / draws)
        by_uniform = math.log(1 - near / draws) - self.action_width * math.log(2)
        return rows.tanh(), torch.logaddexp(by_outline, rows.new_tensor(by_uniform))


def beside(rows: Tensor, states: Tensor) -> Tensor:
    """Each of the (states, draws, columns) rows, followed by its state."""
    return torch.cat([rows, states.unsqueeze(1).expand(-1, rows.shape[1], -1)], -1)


def log_tanh_jacobian(rows: Tensor) -> Tensor:
    return 2 * (math.log(2) - rows - softplus(-2 * rows)).sum(-1)
