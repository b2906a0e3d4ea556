"""A point on a plane with four equally good goals, after Haarnoja et al. (2017)."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

GOALS = np.array([[5.0, 0.0], [0.0, 5.0], [-5.0, 0.0], [0.0, -5.0]])
EDGE, START_SPREAD, GOAL_RADIUS = 7.0, 0.1, 1.0
DISTANCE_COST, ACTION_COST, GOAL_REWARD = 0.1, 3.0, 1.0
EPISODE_STEPS = 30

Vector = NDArray[np.float32]


class FourGoals(gymnasium.Env[Vector, Vector]):
    """An action is a move. A step pays for its squared length and its squared distance to the nearest goal."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(-EDGE, EDGE, (2,))
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = self.np_random.normal(0, START_SPREAD, 2).astype(np.float32)
        return self.position, {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        self.position = (self.position + action).clip(-EDGE, EDGE).astype(np.float32)
        squared_distance = np.square(GOALS - self.position).sum(1).min()
        arrived = bool(squared_distance < GOAL_RADIUS**2)
        reward = GOAL_REWARD * arrived - DISTANCE_COST * squared_distance - ACTION_COST * np.square(action).sum()
        return self.position, float(reward), arrived, False, {}


def goal_shares(last_positions: Vector) -> NDArray[np.float64]:
    """The share of the episodes that ended at each goal."""
    return (np.linalg.norm(last_positions[:, None] - GOALS, axis=-1) < GOAL_RADIUS).mean(0)


gymnasium.register("fml/FourGoals-v0", f"{__name__}:FourGoals", max_episode_steps=EPISODE_STEPS)
