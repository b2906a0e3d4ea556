"""The RL family: soft Q-learning with two kinds of policy update, beside SAC and a random policy."""

METHODS = ("fml", "svgd", "sac", "random")
TASKS = ("multigoal", "reacher", "swimmer", "hopper", "walker2d")
