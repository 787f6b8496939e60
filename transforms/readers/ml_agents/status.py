"""`training_status.json`: checkpoints, ratings and lessons. A value of the wrong type is reported and left out."""

import json
import sys
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runlake.transforms.formats.json import read_json
from runlake.transforms.formats.text import report_line
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.model.files import File

LATEST_TIME = 1e11
"""In epoch seconds, the year 5138. A larger number is no time in seconds."""


class ListedSave(NamedTuple):
    """A checkpoint as it is listed."""

    step: int
    path: str | None
    reward: float | None
    created_at: float | None
    other_paths: list[str]
    is_final: bool


@dataclass
class BehaviorStatus:
    entries: list[ListedSave] = field(default_factory=list)
    elo: float | None = None


@dataclass
class TrainingStatus:
    behaviors: dict[str, BehaviorStatus] = field(default_factory=dict)
    lessons: dict[str, int] = field(default_factory=dict)
    """By environment parameter. In 0.17, by behavior."""
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def saved_at(self) -> float | None:
        """When the newest checkpoint of any behavior was made."""
        times = (entry.created_at for behavior in self.behaviors.values() for entry in behavior.entries)
        return max(filter(None, times), default=None)


def read_status(file: File | None) -> TrainingStatus:
    status = TrainingStatus()
    if file is None or (document := read_object(file)) is None:
        return status
    for key, value in document.items():
        name = _clean(key)
        if not isinstance(value, dict):
            _report(file, name, value, "an object")
        elif name == "metadata":
            status.metadata = {_clean(k): _clean(v) if isinstance(v, str) else v for k, v in value.items()}
        else:
            if not value.keys().isdisjoint(("checkpoints", "final_checkpoint", "elo")):
                status.behaviors[name] = _behavior(file, name, value)
            if (lesson := value.get("lesson_num")) is not None and _is_count(file, f"{name}.lesson_num", lesson):
                status.lessons[name] = int(lesson)
    return status


def read_object(file: File) -> dict[str, Any] | None:
    """Return a JSON document that should be an object."""
    document = read_json(file)
    if isinstance(document, dict):
        return document
    if document is not None:
        _report(file, "the document", document, "an object")
    return None


def _behavior(file: File, name: str, value: dict[str, Any]) -> BehaviorStatus:
    listed = _list(file, f"{name}.checkpoints", value.get("checkpoints"))
    entries = [_entry(file, f"{name}.checkpoints[{index}]", item, False) for index, item in enumerate(listed)]
    if value.get("final_checkpoint") is not None:
        entries.append(_entry(file, f"{name}.final_checkpoint", value["final_checkpoint"], True))
    return BehaviorStatus(list(filter(None, entries)), _number(file, f"{name}.elo", value.get("elo")))


def _entry(file: File, where: str, item: Any, is_final: bool) -> ListedSave | None:
    if not isinstance(item, dict):
        _report(file, where, item, "an object")
        return None
    if not _is_count(file, f"{where}.steps", item.get("steps")):
        return None
    created_at = _number(file, f"{where}.creation_time", item.get("creation_time"))
    if created_at is not None and not 0 < created_at < LATEST_TIME:
        _report(file, f"{where}.creation_time", created_at, "a time in epoch seconds")
        created_at = None
    others = f"{where}.auxillary_file_paths"
    paths = [_path(file, others, path) for path in _list(file, others, item.get("auxillary_file_paths"))]
    return ListedSave(
        int(item["steps"]),
        _path(file, f"{where}.file_path", item.get("file_path")),
        _number(file, f"{where}.reward", item.get("reward")),
        created_at,
        list(filter(None, paths)),
        is_final,
    )


def _is_count(file: File, where: str, value: Any) -> bool:
    is_count = not isinstance(value, str) and whole_number(value) is not None
    if not is_count:
        _report(file, where, value, "a whole number from 0")
    return is_count


def _number(file: File, where: str, value: Any) -> float | None:
    if type(value) is float or (type(value) is int and abs(value) <= sys.float_info.max):
        return float(value)
    if value is not None:
        _report(file, where, value, "a number")
    return None


def _path(file: File, where: str, value: Any) -> str | None:
    if isinstance(value, str):
        return _clean(value) or None
    if value is not None:
        _report(file, where, value, "a path")
    return None


def _list(file: File, where: str, value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if value is not None:
        _report(file, where, value, "a list")
    return []


def _clean(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no table can store."""
    return text.encode(errors="replace").decode()


def _report(file: File, where: str, value: Any, wanted: str) -> None:
    report_line(file, "bad_value", f"{where} is {json.dumps(value):.60}, not {wanted}; it was left out", None)
