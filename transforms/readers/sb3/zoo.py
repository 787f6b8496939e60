"""RL Zoo's args.yml and config.yml."""

import re
from typing import Any

from runlake.transforms.formats.yaml import read_yaml
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

# fmt: off
_INCIDENTAL = frozenset({
    "conf_file", "yaml_file", "log_interval", "save_freq", "save_replay_buffer", "vec_env", "study_name", "n_trials",
    "max_total_trials", "n_jobs", "n_startup_trials", "n_evaluations", "sampler", "pruner", "no_optim_plots",
    "optimization_log_path",
})
# fmt: on


def read_mapping(file: File | None) -> dict[str, Any]:
    document = read_yaml(file) if file else None
    if file and document is not None and not isinstance(document, dict):
        file.report("malformed", "holds no settings by name")
    return document if isinstance(document, dict) else {}


def add_settings(run: Run, folder: str, arguments: dict[str, Any], config: dict[str, Any]) -> None:
    """Add the hyperparameters under their own names, the command line's under `args.`, and the facts in both."""
    run.add_settings(config)

    def incidental(key: str) -> bool:
        name = key.split(".")[1]
        # config.yml has the overrides already applied.
        return name in _INCIDENTAL or (name == "hyperparams" and bool(config))

    # Optuna's storage is a database address, often with its password.
    kept = {key: value for key, value in arguments.items() if key not in ("storage", "saved_hyperparams")}
    run.add_settings(kept, "args", incidental)

    run.algorithm = _text(arguments.get("algo"))
    run.environment = _text(arguments.get("env")) or run.environment
    run.seed = _count(arguments.get("seed"))
    run.step_budget = _count(arguments.get("n_timesteps")) or _count(config.get("n_timesteps"))
    limits = (arguments.get("env_kwargs"), config.get("env_kwargs"), _wrapper(config, "TimeLimit"))
    caps = (_count(values.get("max_episode_steps")) for values in limits if isinstance(values, dict))
    run.episode_cap = next(filter(None, caps), None)
    if agent := _text(arguments.get("trained_agent")):
        run.add_attribute("launch", "warm_start", agent)
        *_, algorithm, parent, _ = ["", "", *re.split(r"[\\/]+", agent)]
        place = folder.rpartition("/")[0]
        if place.endswith(f"/{algorithm}") and place.split("/")[-2] in re.split(r"[\\/]+", agent):
            run.parent = parent


def frame_skip(config: dict[str, Any]) -> int | None:
    """Return how many of the monitor's steps make one of the trainer's, if the settings say."""
    wrapper = _wrapper(config, "AtariWrapper")
    return None if wrapper is None else _count(wrapper.get("frame_skip", 4))


def _wrapper(config: dict[str, Any], name: str) -> dict[str, Any] | None:
    """Return the arguments of an environment wrapper. Each is listed as its path, or as {path: arguments}."""
    listed = config.get("env_wrapper")
    for wrapper in listed if isinstance(listed, list) else [listed]:
        for path, values in wrapper.items() if isinstance(wrapper, dict) else [(wrapper, None)]:
            if str(path).endswith(f".{name}"):
                return values if isinstance(values, dict) else {}
    return None


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def _count(value: Any) -> int | None:
    """Counts are often floats, such as 1e5. A negative one means that none was given."""
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?e\+?\d", value):
        value = float(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 2**63 else None
