"""`training_status.json`: checkpoints, ratings and lessons. A value of the wrong type is reported and left out."""

import json
import sys
from typing import Any, NamedTuple, TypeVar

from runlake.transforms.formats.json import read_json
from runlake.transforms.formats.text import report_line
from runlake.transforms.kit.settings import whole_number
from runlake.transforms.model.files import File

LATEST_TIME = 1e11
"""In epoch seconds, the year 5138. A larger number is no time in seconds."""

T = TypeVar("T")


class ListedSave(NamedTuple):
    """A checkpoint as it is listed."""

    step: int
    path: str | None
    reward: float | None
    created_at: float | None
    other_paths: list[str]
    is_final: bool


class TrainingStatus:
    def __init__(self, file: File | None) -> None:
        self._file = file
        self.saves: dict[str, list[ListedSave]] = {}
        """By behavior. Every behavior that the file names is a key."""
        self.elo: dict[str, float | None] = {}
        self.lessons: dict[str, int] = {}
        """By environment parameter. In 0.17, by behavior."""
        self.metadata: dict[str, Any] = {}
        for name, value in read_object(file).items():
            if not isinstance(value, dict):
                _report(file, name, value, "an object")
            elif name == "metadata":
                self.metadata = value
            else:
                self._add_section(name, value)

    def _add_section(self, name: str, value: dict[str, Any]) -> None:
        if not value.keys().isdisjoint(("checkpoints", "final_checkpoint", "elo")):
            listed = self._optional(f"{name}.checkpoints", value.get("checkpoints"), list, "a list") or []
            saves = [self._save(f"{name}.checkpoints[{index}]", item, False) for index, item in enumerate(listed)]
            if value.get("final_checkpoint") is not None:
                saves.append(self._save(f"{name}.final_checkpoint", value["final_checkpoint"], True))
            self.saves[name] = list(filter(None, saves))
            self.elo[name] = self._number(f"{name}.elo", value.get("elo"))
        if (lesson := value.get("lesson_num")) is not None and self._is_count(f"{name}.lesson_num", lesson):
            self.lessons[name] = int(lesson)

    def _save(self, where: str, item: Any, is_final: bool) -> ListedSave | None:
        if not isinstance(item, dict):
            _report(self._file, where, item, "an object")
            return None
        if not self._is_count(f"{where}.steps", item.get("steps")):
            return None
        created_at = self._number(f"{where}.creation_time", item.get("creation_time"))
        if created_at is not None and not 0 < created_at < LATEST_TIME:
            _report(self._file, f"{where}.creation_time", created_at, "a time in epoch seconds")
            created_at = None
        others = f"{where}.auxillary_file_paths"
        listed = self._optional(others, item.get("auxillary_file_paths"), list, "a list") or []
        other_paths = [path for path in listed if self._optional(others, path, str, "a path")]
        path = self._optional(f"{where}.file_path", item.get("file_path"), str, "a path") or None
        reward = self._number(f"{where}.reward", item.get("reward"))
        return ListedSave(int(item["steps"]), path, reward, created_at, other_paths, is_final)

    def _is_count(self, where: str, value: Any) -> bool:
        is_count = not isinstance(value, str) and whole_number(value) is not None
        if not is_count:
            _report(self._file, where, value, "a whole number from 0")
        return is_count

    def _number(self, where: str, value: Any) -> float | None:
        if type(value) is int and abs(value) <= sys.float_info.max:
            return float(value)
        return self._optional(where, value, float, "a number")

    def _optional(self, where: str, value: Any, kind: type[T], wanted: str) -> T | None:
        if value is None or isinstance(value, kind):
            return value
        _report(self._file, where, value, wanted)
        return None


def read_object(file: File | None) -> dict[str, Any]:
    """Return a JSON document that should be an object. Empty if there is no file, or it was reported."""
    document = read_json(file) if file else None
    if isinstance(document, dict):
        return document
    if document is not None:
        _report(file, "the document", document, "an object")
    return {}


def _report(file: File | None, where: str, value: Any, wanted: str) -> None:
    assert file is not None
    report_line(file, "bad_value", f"{where} is {json.dumps(value):.60}, not {wanted}; it was left out", None)
