from fml.study.rl import METHODS as RL_METHODS
from fml.study.rl import checked_tasks

study.offers("rl", datasets=checked_tasks(study.experiments["rl"]), methods=RL_METHODS)


use rule notebook as rl with:
    wildcard_constraints:
        experiment="rl(-[^/]+)?",
