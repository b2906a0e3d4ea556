"""The RL family: soft Q-learning with two kinds of policy update, beside SAC and a random policy."""

from typing import Any

from fml.study.names import ConfigError

METHODS = ("fml", "svgd", "sac", "random")
TASKS = ("multigoal", "reacher", "swimmer", "hopper", "walker2d")


def checked_tasks(experiment: dict[str, Any]) -> list[str]:
    """The experiment's data sets. Each that is not ours is made once, so that it fails before any job starts."""
    for name in (name for name in experiment["datasets"] if name not in TASKS):
        from fml.rl.environments import make_environment

        try:
            make_environment(experiment["parameters"]["tasks"].get(name, {}).get("id", name)).close()
        except ValueError as error:
            raise ConfigError(f"experiments.rl.datasets: {error} Our own tasks are {', '.join(TASKS)}.") from None
    return experiment["datasets"]
