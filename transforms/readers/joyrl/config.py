"""JoyRL's settings, from the tables at the top of a log and from config files, under the same keys and types."""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from runlake.core import lockstep
from runlake.transforms.kit.settings import read_settings, whole_number
from runlake.transforms.model.files import File
from runlake.transforms.model.run import Run

Config = dict[str, dict[str, Any]]
"""Settings by section and name."""

GENERAL, ALGO, ENV = "general_cfg", "algo_cfg", "env_cfg"
FLAT = ""
"""The section of the old single table, which does not say where its rows belong."""
HEADINGS = {"General Configs:": GENERAL, "Algo Configs:": ALGO, "Env Configs:": ENV, "Hyperparameters:": FLAT}

# fmt: off
_GENERAL_NAMES = frozenset({
    "algo_name", "collect_eps", "device", "env_name", "eval_eps", "eval_per_episode", "load_checkpoint", "load_path",
    "max_steps", "min_reward", "mode", "mp_backend", "n_workers", "new_step_api", "render", "render_mode", "save_fig",
    "seed", "show_fig", "test_eps", "train_eps", "wrapper",
})
_SWITCHES = frozenset({
    "collect_traj", "continuous", "independ_actor", "is_learner_async", "is_slippery", "load_checkpoint",
    "new_step_api", "online_eval", "render", "restore_model_meta", "save_fig", "share_buffer", "share_optimizer",
    "show_fig",
})
# fmt: on
"""Booleans, which tables print as 0 and 1. Needed only where a log has lost its Type column."""
_INCIDENTAL = re.compile(
    r"(?:.*\.)?(?:\w+_dir|\w+_device|deivce|ignore_params|joyrl_version|load_model_step|show_fig|support|training_time)"
    r"|env_cfg\.new_step_api"
)
_NUMBER = re.compile(r"[-+]?(?:(\d{1,30})|\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+|inf|nan)", re.ASCII)
_WORDS = {"None": None, "True": True, "False": False}
_LONGEST_LITERAL = 10_000


@lru_cache(maxsize=4096)
def _is_incidental(key: str) -> bool:
    return _INCIDENTAL.fullmatch(key) is not None


@lru_cache(maxsize=4096)
def table_row(message: str) -> tuple[str, Any] | None:
    """Return the name and value in a row of a settings table, or None for another kind of line."""
    cells, typed, type_name = message.rpartition("<class '")
    name, *rest = (cells if typed else message).split(None, 1) or [""]
    text = " ".join("".join(rest).split())
    if not name.isidentifier() or (name, text) == ("Name", "Value Type"):
        return None
    is_switch = type_name.startswith("bool") if typed else name in _SWITCHES
    return name, text == "1" if is_switch and text in ("0", "1") else typed_value(text)


def typed_value(text: str) -> Any:
    """Return the number, boolean, None or list that Python prints as `text`, or else the text."""
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return int(text) if number[1] else float(text)
    if text.startswith(("[", "(", "{")) and len(text) <= _LONGEST_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return _sorted(ast.literal_eval(text))
    return text


@lockstep.step
def read_config(file: File) -> Config:
    document = read_settings(file)
    if document and not isinstance(document.get(GENERAL), dict):
        file.report("malformed", f"has no {GENERAL} section")
        return {}
    return {
        # `support` is a pickled tensor, which the other settings determine.
        str(section): {str(name): _as_logged(value) for name, value in values.items() if name != "support"}
        for section, values in document.items()
        if isinstance(values, dict)
    }


def combine(logged: Config, saved: Config) -> Config:
    """Return config.yaml's settings, and those that only the log has."""
    config = {section: dict(values) for section, values in saved.items()}
    placed = {name for values in saved.values() for name in values}
    for section, values in logged.items():
        for name, value in values.items():
            if section != FLAT:
                config.setdefault(section, {}).setdefault(name, value)
            elif name not in placed:
                general = name in _GENERAL_NAMES or name.endswith("_dir")
                config.setdefault(GENERAL if general else ENV if name == "id" else ALGO, {})[name] = value
    return config


def describe_run(run: Run, settings: dict[str, Any], general: dict[str, Any]) -> None:
    """Give a run its settings, and the algorithm and seed that the general ones name."""
    run.add_settings({key: value for key, value in settings.items() if value != {}}, incidental=_is_incidental)
    algorithm, seed = general.get("algo_name", general.get("algo")), general.get("seed")
    run.algorithm = algorithm if isinstance(algorithm, str) and algorithm else None
    # A seed of 0 turns seeding off.
    run.seed = whole_number(seed) or None


def positive(settings: dict[str, Any], *names: str) -> int | None:
    """Return the first of these settings that is there, if it is a count. JoyRL writes -1 for no limit."""
    value = next((settings[name] for name in names if name in settings), None)
    return whole_number(value) or None


def _as_logged(value: Any) -> Any:
    """YAML takes `1e-4` for text, and a log's table cannot tell that from a number."""
    return typed_value(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else _sorted(value)


def _sorted(value: Any) -> Any:
    """Order keys as config.yaml does, so that a list of layers is the same text from a log."""
    if not isinstance(value, (dict, list, tuple)):
        return value
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value]
