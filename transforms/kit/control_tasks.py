"""The DeepMind Control Suite's tasks, as folders are named after them."""

import re

_TASK = re.compile(
    r"""(?<![a-z])(?:
        (?:acrobot|cartpole|pendulum)_(?:swingup|balance)(?:_sparse)?
        |(?:cheetah|dog|humanoid|quadruped|walker)_(?:stand|walk|trot|run)|hopper_(?:stand|hop)
        |cup_catch|finger_(?:spin|turn_easy|turn_hard)|reacher_(?:easy|hard)|reach_duplo
    )(?![a-z])""",
    re.VERBOSE,
)


def control_task(name: str) -> str | None:
    """Return the task in a name such as `walker_walk_seed1`, if it holds exactly one."""
    tasks = set(_TASK.findall(name.lower().replace("-", "_")))
    return tasks.pop() if len(tasks) == 1 else None
