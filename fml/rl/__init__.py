"""Soft Q-learning, with a policy trained by FML or by amortised SVGD. It needs the `rl` extra."""

from fml.rl.environments import make_environment, run_episodes
from fml.rl.soft_q import Agent, Settings, fit

__all__ = ["Agent", "Settings", "fit", "make_environment", "run_episodes"]
