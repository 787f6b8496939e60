"""A trial's settings, and the facts about it that they and its folder's name hold."""

import re
from typing import Any

from runlake.transforms.kit.names import known_algorithm
from runlake.transforms.kit.settings import setting_count, setting_text
from runlake.transforms.model.run import Run

_INCIDENTAL = re.compile(
    r"(num_cpus|num_gpus|_fake_gpus|local_gpu_idx|custom_resources|placement_strategy|extra_python_environs|log_"
    r"|logger_|(local_)?tf_session_args|output$|__std|wandb\.|mlflow\.|render_env$|record_env$|monitor$)"
)
_AUXILIARY = ("exploration_config", "evaluation_config")
_OF_THE_MACHINE = ("hostname", "node_ip", "redis_address")
_CLASS = re.compile(r"<class '(?:.*\.)?(\w+)'>")
_TIME_OR_SEED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d|(?<![a-z])seed[-_=]?\d+", re.IGNORECASE)
_TRIAL_SUFFIX = re.compile(r"_([0-9a-f]{5}_\d{5}|[0-9a-f]{8}|\d+_.*\d{4}-\d\d-\d\d|\d{4}-\d\d-\d\d)_.*")


def add_config(run: Run, folder: str, params: dict[str, Any], reported: dict[str, Any]) -> None:
    """`params` is what the user set. The config that each result reports is fuller."""
    for values in (params, reported):
        run.add_settings(values, incidental=lambda key: _INCIDENTAL.match(key) is not None, auxiliary=_AUXILIARY)
    for key in [key for key in run.settings if key.endswith(_OF_THE_MACHINE)]:
        del run.settings[key]

    if environment := setting_text(run, "env"):
        run.environment = found[1] if (found := _CLASS.fullmatch(environment)) else environment
    if found := _CLASS.fullmatch(setting_text(run, "algo_class") or ""):
        run.algorithm = found[1]
    run.seed = setting_count(run, "seed")
    # Ray has ignored `horizon` since it dropped `soft_horizon`, with which the environment was not reset.
    hard = (setting := run.settings.get("soft_horizon")) is not None and setting.value == "false"
    caps = (setting_count(run, "horizon") if hard else None, setting_count(run, "env_config.max_episode_steps"))
    run.episode_cap = min(filter(None, caps), default=None)

    *_, experiment, name = ["", *folder.split("/")]
    if re.match(r"APEX_(DDPG|QMIX)_", name) is None:
        run.infer("algorithm", known_algorithm(name.partition("_")[0].removesuffix("Trainer")) if "_" in name else None)
    run.experiment = f"{_TIME_OR_SEED.sub('', experiment)}/{_TRIAL_SUFFIX.sub('', name)}"
