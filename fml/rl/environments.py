"""Gymnasium environments as every agent here sees them: a vector in, and a vector in [-1, 1] out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatdim
from gymnasium.wrappers import FlattenObservation, TimeLimit, TransformAction

from fml.rl.plane import Vector

NAMES = {
    "multigoal": "fml/FourGoals-v0",
    "reacher": "Reacher-v5",
    "swimmer": "Swimmer-v5",
    "hopper": "Hopper-v5",
    "walker2d": "Walker2d-v5",
}
LONGEST_EPISODE = 1000  # For an environment with no time limit of its own, whose evaluation might never end.

Environment = gymnasium.Env[Vector, Vector]
Act = Callable[[Vector], Vector]
"""From a table of states to one of actions."""


def make_environment(name: str | gymnasium.Env) -> Environment:
    """From one of NAMES, a Gymnasium id or an environment, whose actions must be continuous and bounded."""
    environment = _made(name) if isinstance(name, str) else name
    actions = environment.action_space
    if not (isinstance(actions, Box) and np.issubdtype(actions.dtype, np.floating) and actions.is_bounded()):
        raise ValueError(f"{name} takes actions in {actions}. Soft Q-learning needs a bounded Box of real numbers.")
    if not environment.observation_space.is_np_flattenable:
        raise ValueError(f"{name}'s observations, {environment.observation_space}, are not of one fixed size.")
    if environment.spec is None or environment.spec.max_episode_steps is None:
        environment = TimeLimit(environment, LONGEST_EPISODE)
    middle, reach = (actions.high + actions.low) / 2, (actions.high - actions.low) / 2
    return TransformAction(
        FlattenObservation(environment),
        lambda action: (middle + reach * action.reshape(actions.shape)).clip(actions.low, actions.high),
        Box(-1.0, 1.0, (middle.size,)),
    )


def _made(name: str) -> gymnasium.Env:
    try:
        return gymnasium.make(NAMES.get(name, name), disable_env_checker=True)
    except (gymnasium.error.Error, ImportError) as error:
        raise ValueError(f"Cannot make the environment {name!r}: {error}") from error


def require_standard(environment: Environment) -> None:
    actions, states = environment.action_space, environment.observation_space
    if actions != Box(-1.0, 1.0, (flatdim(actions),)) or not isinstance(states, Box) or len(states.shape) != 1:
        raise ValueError(f"Pass {environment} through fml.rl.make_environment: agents act in [-1, 1], on vectors.")


@dataclass
class Episode:
    states: list[Vector]
    rewards: list[float] = field(default_factory=list)


def run_episodes(environments: Sequence[Environment], act: Act, seed: int) -> list[Episode]:
    """One episode in each environment, in step, so that one call to `act` serves them all."""
    require_standard(environments[0])
    episodes = [Episode([environment.reset(seed=seed + index)[0]]) for index, environment in enumerate(environments)]
    running = list(zip(environments, episodes, strict=True))
    while running:
        actions = act(np.array([episode.states[-1] for _, episode in running], np.float32))
        unfinished = []
        for (environment, episode), action in zip(running, actions, strict=True):
            state, reward, terminated, truncated, _ = environment.step(action)
            episode.states.append(state)
            episode.rewards.append(float(reward))
            if not (terminated or truncated):
                unfinished.append((environment, episode))
        running = unfinished
    return episodes
