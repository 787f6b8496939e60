"""What `runlake.toml` may hold. A mistake is named by its key."""

import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from runlake.core.errors import RunlakeError
from runlake.core.rules import FACTS, MODES, PLACEHOLDER, STEP_UNITS, Rule, compile_pattern

T = TypeVar("T", bound=msgspec.Struct)
Minutes = Annotated[float, msgspec.Meta(ge=0)]


class RuleKeys(msgspec.Struct, forbid_unknown_fields=True):
    path: Annotated[str, msgspec.Meta(min_length=1)]
    algorithm: str | None = None
    environment: str | None = None
    seed: int | None = None
    mode: str | None = None
    variant: str | None = None
    reward_tag: str | None = None
    step_unit: str | None = None
    time_zone: str | None = None
    labels: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _check_zone(self.time_zone)
        for key, word, words in (("mode", self.mode, MODES), ("step_unit", self.step_unit, STEP_UNITS)):
            if word is not None and word not in words:
                raise ValueError(f"{key} must be one of {', '.join(words)}, not {word!r}")
        captures = PLACEHOLDER.findall(self.path)
        if len(set(captures)) < len(captures) or {"step_unit", "time_zone"} & set(captures):
            raise ValueError("path can capture a name once only, and neither step_unit nor time_zone")
        for key, value in (self.facts() | {f"labels.{name}": value for name, value in self.labels.items()}).items():
            if isinstance(value, dict | list):
                raise ValueError(f"{key} must be text, a number or a boolean")
            if unknown := set(PLACEHOLDER.findall(str(value))) - set(captures):
                raise ValueError(f"{key} uses {{{unknown.pop()}}}, which the rule's path does not capture")

    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FACTS if getattr(self, name) is not None}

    def rule(self) -> Rule:
        labels = {name: str(it).lower() if isinstance(it, bool) else str(it) for name, it in self.labels.items()}
        return Rule(self.path, compile_pattern(self.path), self.facts(), labels)


class ScoreKeys(msgspec.Struct, forbid_unknown_fields=True):
    low: float
    high: float

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError("needs low and high, with low below high")


class TopKeys(msgspec.Struct, forbid_unknown_fields=True):
    warehouse: str | None = None
    sources: list[str] = []
    exclude: list[str] = []
    time_zone: str | None = None
    views: str | None = None
    live_minutes: Minutes = 15.0
    grace_minutes: Minutes = 10.0
    lock_wait_minutes: Minutes = 10.0
    rules: list[RuleKeys] = []
    reference_scores: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _check_zone(self.time_zone)
        for environment, table in self.reference_scores.items():  # one by one, or a mistake would not name it
            pair = _convert(table, ScoreKeys, f"reference_scores.{environment}")
            self.reference_scores[environment] = [pair.low, pair.high]


def read_keys(file: Path, for_query: bool = False) -> TopKeys:
    """Return the file's values, checked. A query needs only the warehouse, so a mistake in a rule does not stop it."""
    unused = set(TopKeys.__struct_fields__) - {"warehouse"} if for_query else set()
    try:
        data = file.read_bytes()
        table = tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
        return _convert({key: value for key, value in table.items() if key not in unused}, TopKeys)
    except (OSError, ValueError) as error:
        raise RunlakeError(f"{file}: {error}") from error


def _check_zone(name: str | None) -> None:
    try:
        if name is not None:
            ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"time_zone: {name!r} is no time zone. Use a name such as UTC or Asia/Shanghai") from None


def _convert(value: Any, kind: type[T], key: str = "") -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause, _, inner_key = str(error).partition(" - at `$")
    key += re.sub(r"\d+", lambda index: str(int(index[0]) + 1), inner_key)  # people count from 1
    key = key.strip(".`")
    cause = cause.replace(" | null", "")  # TOML has none
    if cause.startswith("Object contains unknown field"):
        cause += f". The keys here are {', '.join((RuleKeys if inner_key else kind).__struct_fields__)}"
    if key == "rules":
        cause += ". Begin each rule with [[rules]], in double brackets"
    raise ValueError(f"{key}: {cause}" if key else cause)
