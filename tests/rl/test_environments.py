import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.utils.env_checker import check_env

from fml import rl
from fml.rl.environments import NAMES
from fml.rl.plane import GOALS, FourGoals, goal_shares


class Echo(gymnasium.Env):
    def __init__(self, high):
        self.action_space = Box(np.float32([[0, -3]]), np.float32([[10, high]]))
        self.observation_space = Dict({"last": Box(-10, 10, (1, 2))})

    def reset(self, *, seed=None, options=None):
        return {"last": np.zeros((1, 2), np.float32)}, {}

    def step(self, action):
        return {"last": action}, 1.0, False, False, {}


gymnasium.register("Echo-v0", lambda: Echo(1.0))
gymnasium.register("Unbounded-v0", lambda: Echo(np.inf))


def test_any_bounded_box_is_reached_from_the_unit_cube_and_no_episode_is_endless():
    (episode,) = rl.run_episodes([rl.make_environment("Echo-v0")], lambda states: np.float32([[1, -0.5]]), seed=0)
    assert episode.states[-1].tolist() == [10, -2]
    assert sum(episode.rewards) == 1000


@pytest.mark.parametrize(
    ("name", "cause"), [("CartPole-v1", "Discrete"), ("Unbounded-v0", "bounded Box"), ("Hoper-v5", "Did you mean")]
)
def test_other_environments_are_refused_with_the_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        rl.make_environment(name)


def test_an_environment_whose_actions_are_not_mapped_is_refused_until_they_are():
    pendulum = gymnasium.make("Pendulum-v1")
    with pytest.raises(ValueError, match="make_environment"):
        rl.fit(pendulum, steps=1)
    assert rl.make_environment(pendulum).action_space == Box(-1, 1, (1,))


def test_the_tasks_have_the_action_sizes_of_table_s8():
    sizes = {name: rl.make_environment(name).action_space.shape[0] for name in NAMES}
    assert sizes == {"multigoal": 2, "swimmer": 2, "hopper": 3, "walker2d": 6, "reacher": 2}


def test_the_four_goals_are_equally_good_and_end_an_episode():
    check_env(FourGoals(), skip_render_check=True)
    episodes = [
        episode
        for goal in GOALS
        for episode in rl.run_episodes(
            [rl.make_environment("multigoal") for _ in range(50)],
            lambda states, goal=goal: np.tile(np.float32(goal * 0.18), (len(states), 1)),
            seed=0,
        )
    ]
    assert goal_shares(np.array([episode.states[-1] for episode in episodes])).tolist() == [0.25] * 4
    assert np.ptp(np.reshape([sum(episode.rewards) for episode in episodes], (4, -1)).mean(1)) < 0.2
