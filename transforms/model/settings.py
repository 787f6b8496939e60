"""A run's settings as flat rows, their shared names, and the `config_id` that is equal for true repeats."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from runlake.warehouse.schema.parameters import SHARED_NAMES

# fmt: off
INCIDENTAL = frozenset({
    "seed", "seeds", "random_seed",
    "run_id", "run_name", "exp_name", "experiment_name", "task_name", "uuid",
    "log_dir", "logdir", "log_folder", "output_dir", "results_dir", "res_dir", "model_dir", "save_dir", "task_dir",
    "tb_dir", "video_dir", "tensorboard_log", "log_path", "model_path", "result_path", "save_path",
    "summary_path", "load_path",
    "curr_time", "timestamp",
    "device", "cuda", "gpu", "num_gpus", "num_threads",
    "resume", "force", "debug", "verbose", "progress", "render", "render_mode", "save_fig",
    "capture_video", "save_model", "track",
    "wandb_entity", "wandb_project_name", "wandb_tags", "wandb_group",
})
# fmt: on
"""Last parts of keys that do not tell true repeats apart, in any trainer or script."""

_AUXILIARY = ("curiosity", "gail", "rnd")
"""Methods that any trainer or script may add to a policy. Their learning rate or gamma is not the policy's."""
_PARAMETERS = {word: name for name, words in SHARED_NAMES.items() for word in (name, *words)}
_AT_ADDRESS = " at 0x"
_ADDRESS = re.compile(rf"{_AT_ADDRESS}[0-9a-fA-F]+")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TYPES = {type(None): "null", bool: "bool", int: "int", float: "float", str: "text", list: "list", dict: "map"}
_EXACT = frozenset({str, int, bool, type(None)})
"""Types whose equal values are written alike. That holds for floats too, except for 0.0 and -0.0."""
_JSON = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True)


class Setting(NamedTuple):
    """A row of `configs`, less its run and key."""

    parameter: str | None
    value: str | None
    value_number: float | None
    value_type: str
    incidental: bool


def flatten(
    values: Mapping[Any, Any],
    prefix: str = "",
    incidental: Callable[[str], bool] | None = None,
    auxiliary: Collection[str] = (),
) -> dict[str, Setting]:
    """Return nested settings by dotted key, without memory addresses. A list is one setting."""
    flat: dict[str, Setting] = {}
    sections = (*_AUXILIARY, *auxiliary)
    for name, value in values.items():
        if type(name) is str and (type(value) in _EXACT or (type(value) is float and value)):
            key, setting, as_incidental = _known_setting(prefix, name, value, sections)
        elif isinstance(value, dict) and value:
            flat |= flatten(value, _key(prefix, name), incidental, auxiliary)
            continue
        else:
            kind = _TYPES.get(type(value)) or ("list" if isinstance(value, tuple) else "text")
            key, setting, as_incidental = _known_text(_key(prefix, name), as_text(value), kind, sections)
        flat[key] = as_incidental if incidental is not None and incidental(key) else setting
    return flat


def _key(prefix: str, name: Any) -> str:
    return _without_address(f"{prefix}.{name}" if prefix else str(name))


@lru_cache(maxsize=8192, typed=True)  # the runs of a sweep share nearly all their settings
def _known_setting(prefix: str, name: str, value: Any, auxiliary: tuple[str, ...]) -> tuple[str, Setting, Setting]:
    return _known_text(_key(prefix, name), as_text(value), _TYPES[type(value)], auxiliary)


@lru_cache(maxsize=8192)
def _known_text(key: str, text: str | None, kind: str, auxiliary: tuple[str, ...]) -> tuple[str, Setting, Setting]:
    """Return the key, the setting, and the setting for a reader that calls it incidental."""
    *sections, last = key.lower().split(".")
    parameter = None if any(section in auxiliary for section in sections) else _PARAMETERS.get(last)
    numeric = text and (kind in ("int", "float") or (kind == "text" and _NUMBER.fullmatch(text)))
    number = float(text) if text and numeric else None
    fields = parameter, text and _without_address(text), number, kind
    return key, Setting(*fields, last in INCIDENTAL), Setting(*fields, True)


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (list, tuple, dict)):
        return _JSON.encode(value)
    return str(value)


def config_id(settings: Mapping[str, Setting], experiment: str | None = None) -> str | None:
    """Hash the settings that are not incidental. Numbers count by value, so 1e5 equals 100000."""
    essential = [item for item in settings.items() if not item[1].incidental]
    return _hash_of(tuple(essential), experiment) if essential else None


@lru_cache(maxsize=256)  # the seeds of one variant have the same
def _hash_of(essential: tuple[tuple[str, Setting], ...], experiment: str | None) -> str:
    counted = [
        (key, setting.value if setting.value_number is None else setting.value_number)
        for key, setting in sorted(essential)
    ]
    return hashlib.sha256(json.dumps([counted, experiment]).encode()).hexdigest()[:12]


def _without_address(text: str) -> str:
    return _ADDRESS.sub("", text) if _AT_ADDRESS in text else text
