"""Acting in an environment, and remembering the transitions."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor, nn

from fml.rl.environments import Act, Environment
from fml.rl.plane import Vector


class Transitions(NamedTuple):
    states: Tensor
    actions: Tensor
    next_states: Tensor
    rewards: Tensor
    continues: Tensor
    """0 after termination. 1 otherwise, even at a time limit, beyond which the task would have gone on."""


class Experience(nn.Module):
    """A replay buffer with its environment. Its buffers are all that a checkpoint needs, even in mid-episode.

    A simulator cannot be saved in general, so a resumed run repeats the episode's actions from its seed.
    """

    table: Tensor
    progress: Tensor

    def __init__(self, environment: Environment, capacity: int) -> None:
        super().__init__()
        self.environment = environment
        self.state_width, self.action_width = flatdim(environment.observation_space), flatdim(environment.action_space)
        self.widths = [self.state_width, self.action_width, self.state_width, 1, 1]
        self.register_buffer("table", torch.zeros(capacity, sum(self.widths)))
        self.register_buffer("progress", torch.zeros(3, dtype=torch.long))  # Steps; the episode's first; its seed.
        self.state: Vector | None = None

    def collect(self, act: Act) -> None:
        """Take one step."""
        count, first, seed = self.progress.tolist()
        if self.state is None:
            seed = int(torch.randint(2**31, ())) if count == first else seed
            self.state = self.environment.reset(seed=seed)[0]
            for action in self.take(torch.arange(first, count) % len(self.table)).actions.cpu().numpy():
                self.state = self.environment.step(action)[0]
        action = act(self.state[None].astype(np.float32))[0]
        if not np.isfinite(action).all():
            raise ValueError(f"The policy's action is not finite: {action}.")
        state, reward, terminated, truncated, _ = self.environment.step(action)
        row = np.concatenate([self.state, action, state, [float(reward), not terminated]])
        self.table[count % len(self.table)] = torch.from_numpy(row)
        self.state, first = (None, count + 1) if terminated or truncated else (state, first)
        self.progress.copy_(torch.tensor([count + 1, first, seed]))

    def sample(self, count: int) -> Transitions:
        return self.take(torch.randint(min(int(self.progress[0]), len(self.table)), (count,), device=self.table.device))

    def take(self, index: Tensor) -> Transitions:
        states, actions, next_states, rewards, continues = self.table[index].split(self.widths, 1)
        return Transitions(states, actions, next_states, rewards[:, 0], continues[:, 0])
