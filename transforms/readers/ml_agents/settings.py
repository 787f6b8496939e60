"""A behavior's settings, from `configuration.yaml` and from the text that each launch logs."""

import re
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any

from runlake.transforms.formats.printed import printed_value
from runlake.transforms.kit.events import Launch
from runlake.transforms.model.run import Run
from runlake.transforms.model.settings import flatten

_TEXT_TAG = re.compile(r"Hyperparameters(_\d+|/text_summary)?")
_TEXT_LINE = re.compile(r"^(?:\t( *)([^\t\n]+):|([^\t\n]+))\t(.*)$", re.MULTILINE)
_INCIDENTAL = re.compile(
    r"""keep_checkpoints | checkpoint_interval | even_checkpoints | summary_freq
    | checkpoint_settings\.(?!initialize_from).* | torch_settings\..* | default_settings(\..*)?
    | env_settings\.(env_path | base_port | timeout_wait | max_lifetime_restarts | restarts_rate_limit_.*)
    | engine_settings\.(width | height | quality_level | target_frame_rate | no_graphics.*)
    | environment_parameters\..*\.curriculum\.\d+\.name""",
    re.VERBOSE,
)
_DEFAULTS = {
    "env_settings.env_args": None,
    "env_settings.num_envs": 1,
    "env_settings.num_areas": 1,
    "engine_settings.time_scale": 20,
    "engine_settings.capture_frame_rate": 60,
    "environment_parameters": None,
    "checkpoint_settings.initialize_from": None,
    "curriculum": None,
    "parameter_randomization": None,
}
"""Only configuration.yaml has these, and a killed run has no such file. Left as they come, they set no run apart."""
_AUXILIARY = ("behavioral_cloning",)
_OWN_WORDS = {"beta": "entropy_coefficient", "epsilon": "clip_range"}
_NOT_THE_POLICY = re.compile(
    r"(default_settings|environment_parameters|parameter_randomization|curriculum|behaviors)\."
    r"|reward_signals\.\w+\.network_settings\."
)


def logged_settings(launch: Launch) -> dict[str, Any]:
    """Return what a launch logged: an indented list under PyTorch, a table of keys and values under TensorFlow."""
    text = next((text for tag, text in launch.texts.items() if _TEXT_TAG.fullmatch(tag)), "")
    levels: list[dict[str, Any]] = [{}]
    for indent, listed, tabled, value in _TEXT_LINE.findall(text):
        del levels[len(indent) // 2 + 1 :]
        if listed and not value:
            levels[-1][listed] = {}
            levels.append(levels[-1][listed])
        else:
            levels[-1][listed or tabled] = printed_value(value)
    return levels[0]


def add_settings(run: Run, own: dict[Any, Any], shared: dict[Any, Any]) -> None:
    """Add the behavior's `own` settings without a prefix, and the sections that all behaviors share."""
    run.add_settings(own, incidental=_is_incidental, auxiliary=_AUXILIARY)
    run.add_settings(_numbered(shared), incidental=_is_incidental, auxiliary=_AUXILIARY)
    # Where a build lies is incidental, but two builds can be two different games with one behavior name.
    if (build := run.settings.get("env_settings.env_path")) and build.value:
        name = re.sub(r"(?i)\.(exe|app|x86_64|x86)$", "", PureWindowsPath(build.value).name)
        run.add_settings({"env_settings.env_build": name})
    for key, default in _DEFAULTS.items():
        if (found := run.settings.get(key)) and default == (found.value and (found.value_number or found.value)):
            run.settings[key] = found._replace(incidental=True)
    for key, setting in run.settings.items():
        if setting.parameter and _NOT_THE_POLICY.match(key):
            run.settings[key] = setting._replace(parameter=None)
        elif parameter := _OWN_WORDS.get(key.removeprefix("hyperparameters.")):
            run.settings[key] = setting._replace(parameter=parameter)


def changed_keys(launches: list[Launch]) -> list[str]:
    """Return the settings that matter and are not the same in all launches. A resumed one drops `init_path`."""
    flat = [flatten(settings, incidental=_is_incidental) for settings in map(logged_settings, launches) if settings]
    keys = {key for settings in flat for key, setting in settings.items() if not setting.incidental} - {"init_path"}
    return sorted(key for key in keys if len({settings.get(key) for settings in flat}) > 1)


@lru_cache(maxsize=4096)
def _is_incidental(key: str) -> bool:
    return _INCIDENTAL.fullmatch(key) is not None


def _numbered(value: Any) -> Any:
    """Key each lesson by its number, so that its settings are rows and its sampler's seed can be told apart."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    return {key: _numbered(item) for key, item in value.items()} if isinstance(value, dict) else value
