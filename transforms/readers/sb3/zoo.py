"""RL Zoo's args.yml and config.yml."""

import math
import re
from typing import Any

from runlake.transforms.kit.settings import whole_number
from runlake.transforms.model.run import Run

# fmt: off
_INCIDENTAL = frozenset({
    "conf_file", "yaml_file", "log_interval", "save_freq", "save_replay_buffer", "vec_env", "study_name", "n_trials",
    "max_total_trials", "n_jobs", "n_startup_trials", "n_evaluations", "sampler", "pruner", "no_optim_plots",
    "optimization_log_path", "storage",
})
# fmt: on
_SKIPPING_WRAPPERS = {
    "AtariWrapper": ("frame_skip", 4),
    "MaxAndSkipEnv": ("skip", 4),
    "FrameSkip": ("skip", 4),
    "ActionRepeat": ("amount", 1),
}
"""RL Zoo puts these around the monitor, which so counts frames. Each has its argument and that one's default."""


def add_settings(run: Run, folder: str, arguments: dict[str, Any], config: dict[str, Any]) -> None:
    """Add the hyperparameters under their own names, the command line's under `args.`, and the facts in both."""
    run.add_settings(config)

    def incidental(key: str) -> bool:
        name = key.split(".")[1]
        # config.yml has the overrides already applied.
        return name in _INCIDENTAL or (name == "hyperparams" and bool(config))

    kept = {key: value for key, value in arguments.items() if key != "saved_hyperparams"}
    run.add_settings(kept, "args", incidental)

    names = {key: value for key, value in arguments.items() if isinstance(value, str) and value}
    run.algorithm, run.environment = names.get("algo"), names.get("env", run.environment)
    run.seed = whole_number(arguments.get("seed"))
    run.step_budget = whole_number(arguments.get("n_timesteps")) or whole_number(config.get("n_timesteps"))
    limits = (arguments.get("env_kwargs"), config.get("env_kwargs"), _wrapper(config, "TimeLimit"))
    caps = (whole_number(values.get("max_episode_steps")) for values in limits if isinstance(values, dict))
    run.episode_cap = next(filter(None, caps), None)
    if agent := names.get("trained_agent"):
        run.add_attribute("launch", "warm_start", agent)
        # The path is <logs>/<algorithm>/<run>/<model>.zip. That run is a sibling if this one has the same two above it.
        parts = re.split(r"[\\/]+", agent)
        *_, logs, algorithm, _ = ["", "", *folder.split("/")]
        if len(parts) > 2 and parts[-3] == algorithm and logs in parts:
            run.parent = parts[-2]


def frame_skip(config: dict[str, Any]) -> int | None:
    """Return how many of the monitor's steps make one of the trainer's, if the settings say."""
    wrappers = ((_wrapper(config, name), *skip) for name, skip in _SKIPPING_WRAPPERS.items())
    skips = [whole_number(given.get(key, default)) or 1 for given, key, default in wrappers if given is not None]
    return math.prod(skips) if skips else None


def _wrapper(config: dict[str, Any], name: str) -> dict[str, Any] | None:
    """Return the arguments of an environment wrapper. Each is listed as its path, or as {path: arguments}."""
    listed = config.get("env_wrapper")
    for wrapper in listed if isinstance(listed, list) else [listed]:
        for path, values in wrapper.items() if isinstance(wrapper, dict) else [(wrapper, None)]:
            if str(path).endswith(f".{name}"):
                return values if isinstance(values, dict) else {}
    return None
