"""Training each agent on one task, and scoring it on episodes that it never learns from."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fml import rl
from fml.rl.environments import Act, Environment, Episode
from fml.rl.plane import Vector, goal_shares
from fml.study.names import require_known
from fml.study.rl import METHODS
from fml.study.run import Case

EVALUATION_SEED = 2**31  # Above the seed of every training episode.
CHECKS = 10


@dataclass(frozen=True)
class Task:
    id: str
    steps: int
    episodes: int
    settings: rl.Settings

    @classmethod
    def of(cls, dataset: str, shared: dict[str, Any], tasks: dict[str, dict[str, Any]]) -> "Task":
        """From the settings that every task shares, and then the task's own."""
        values: dict[str, Any] = {"id": dataset} | shared | tasks.get(dataset, {})
        for name in values:
            require_known(dataset, "setting", name, ["id", "steps", "episodes", *(f.name for f in fields(rl.Settings))])
        return cls(values.pop("id"), values.pop("steps"), values.pop("episodes"), rl.Settings(**values))

    @cached_property
    def test_environments(self) -> list[Environment]:
        return [rl.make_environment(self.id) for _ in range(self.episodes)]

    def play(self, act: Act) -> list[Episode]:
        return rl.run_episodes(self.test_environments, act, EVALUATION_SEED)

    def scores(self, act: Act) -> dict[str, float]:
        episodes = self.play(act)
        scores = {"return": float(np.mean([sum(episode.rewards) for episode in episodes]))}
        if self.id == "multigoal":
            shares = goal_shares(np.array([episode.states[-1] for episode in episodes]))
            scores |= {"rarest_goal_share": shares.min(), "arrival_share": shares.sum()}
        return scores


@dataclass(frozen=True)
class Learner:
    act: Act
    scores: dict[int, dict[str, float]]
    agent: rl.Agent | None = None


def learn(case: Case, task: Task, checkpoint: Path | None) -> Learner:
    require_known("method", "method", case.method, METHODS)
    environment, check_every = rl.make_environment(task.id), max(1, task.steps // CHECKS)
    marks = [*range(0, task.steps, check_every), task.steps]
    if case.method == "random":

        def act(states: Vector) -> Vector:
            return (2 * torch.rand(len(states), *environment.action_space.shape or ()) - 1).numpy()

        return Learner(act, dict.fromkeys(marks, task.scores(act)))
    if case.method == "sac":
        from fml.study.rl.sac import fit_sac

        return Learner(*fit_sac(case, environment, task.settings, marks, task.scores, checkpoint))
    agent = rl.fit(
        environment,
        case.method,
        task.settings,
        steps=task.steps,
        monitor=lambda agent: task.scores(agent.act),
        check_every=check_every,
        checkpoint=checkpoint,
        device=case.device,
        progress=False,
    )
    return Learner(agent.act, agent.history.scores, agent)
