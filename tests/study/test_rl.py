import pytest
import torch

from fml.study.names import ConfigError
from fml.study.rl import checked_tasks
from fml.study.rl.methods import Task, learn
from fml.study.run import Case

SETTINGS = {"steps": 40, "episodes": 2, "random_steps": 30, "hidden": [8], "batch_size": 8, "decay": True}


def test_sac_resumes_to_the_returns_of_an_undisturbed_run(tmp_path, monkeypatch):
    case, task = Case("multigoal", "sac", 0, torch.device("cpu")), Task.of("multigoal", SETTINGS, {})
    whole, scores, checks = learn(case, task, None).scores, Task.scores, []

    def dying(self, act):
        checks.append(None)
        if len(checks) == 6:
            raise KeyboardInterrupt
        return scores(self, act)

    monkeypatch.setattr(Task, "scores", dying)
    with pytest.raises(KeyboardInterrupt):
        learn(case, task, tmp_path / "sac.pt")
    resumed = learn(case, task, tmp_path / "sac.pt").scores
    assert len(checks) == len(whole) + 1
    assert [row["return"] for row in resumed.values()] == [row["return"] for row in whole.values()]
    assert whole[0]["return"] != whole[40]["return"]


def test_any_continuous_environment_can_be_named_and_others_fail_before_any_job():
    experiment = {"datasets": ["Pendulum-v1", "mine"], "parameters": {"tasks": {"mine": {"id": "fml/FourGoals-v0"}}}}
    assert checked_tasks(experiment) == ["Pendulum-v1", "mine"]
    with pytest.raises(ConfigError, match=r"experiments.rl.datasets: CartPole-v1 takes actions in Discrete"):
        checked_tasks(experiment | {"datasets": ["CartPole-v1"]})
    with pytest.raises(ConfigError, match="Did you mean 'discount'"):
        Task.of("hopper", SETTINGS, {"hopper": {"dicount": 0.9}})
