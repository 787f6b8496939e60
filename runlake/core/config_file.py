"""What `runlake.toml` may hold. A mistake is named by its key."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from runlake.core.errors import RunlakeError
from runlake.core.rules import FACTS, MODES, PLACEHOLDER, STEP_UNITS, Rule, compile_pattern

T = TypeVar("T")


class TopKeys(msgspec.Struct, forbid_unknown_fields=True):
    """Lists and tables are checked when an ingest asks for them, so that a mistake in a rule stops no query."""

    warehouse: str | None = None
    sources: list[Any] = []
    exclude: list[Any] = []
    time_zone: str | None = None
    views: str | None = None
    live_minutes: float = 15
    grace_minutes: float = 10
    lock_wait_minutes: float = 10
    rules: list[Any] = []
    reference_scores: dict[str, Any] = {}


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


class ScoreKeys(msgspec.Struct, forbid_unknown_fields=True):
    low: float
    high: float


class ConfigFile:
    """The file's values, checked. Without a file, the defaults."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.keys = self._convert("", _read_toml(file) if file else {}, TopKeys)

    def path(self, text: str) -> Path:
        return (self.file.parent if self.file else Path()) / Path(text).expanduser()

    def texts(self, key: str, values: list[Any]) -> list[str]:
        return [self._convert(f"{key}[{number}]", value, str) for number, value in enumerate(values, 1)]

    def seconds(self, key: str, minutes: float) -> float:
        if not minutes >= 0:
            raise self._mistake(key, "must be zero or more")
        return float(minutes * 60)

    def zone(self, key: str, name: str | None) -> str | None:
        try:
            return None if name is None else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise self._mistake(key, f"{name!r} is no time zone. Use a name such as UTC or Asia/Shanghai") from None

    def reference_scores(self) -> dict[str, list[float]]:
        scores = {}
        for environment, table in self.keys.reference_scores.items():
            key = f"reference_scores.{environment}"
            pair = self._convert(key, table, ScoreKeys)
            if not -math.inf < pair.low < pair.high < math.inf:
                raise self._mistake(key, "needs low and high, with low below high")
            scores[environment] = [pair.low, pair.high]
        return scores

    def rules(self) -> tuple[Rule, ...]:
        return tuple(self._rule(f"rules[{number}]", table) for number, table in enumerate(self.keys.rules, 1))

    def _rule(self, key: str, table: Any) -> Rule:
        rule = self._convert(key, table, RuleKeys)
        for name, word, words in (("mode", rule.mode, MODES), ("step_unit", rule.step_unit, STEP_UNITS)):
            if word is not None and word not in words:
                raise self._mistake(f"{key}.{name}", f"must be one of {', '.join(words)}, not {word!r}")
        self.zone(f"{key}.time_zone", rule.time_zone)
        facts = {name: getattr(rule, name) for name in FACTS if getattr(rule, name) is not None}
        labels = {name: self._label(f"{key}.labels.{name}", value) for name, value in rule.labels.items()}
        self._check_captures(key, rule.path, facts | {f"labels.{name}": text for name, text in labels.items()})
        return Rule(rule.path, compile_pattern(rule.path), facts, labels)

    def _label(self, key: str, value: Any) -> str:
        if isinstance(value, dict | list):
            raise self._mistake(key, "must be text, a number or a boolean")
        return str(value).lower() if isinstance(value, bool) else str(value)

    def _check_captures(self, key: str, path: str, values: dict[str, Any]) -> None:
        captures = PLACEHOLDER.findall(path)
        if len(set(captures)) < len(captures) or {"step_unit", "time_zone"} & set(captures):
            raise self._mistake(f"{key}.path", "can capture a name once only, and neither step_unit nor time_zone")
        for name, value in values.items():
            if unknown := set(PLACEHOLDER.findall(str(value))) - set(captures):
                raise self._mistake(f"{key}.{name}", f"the rule's path does not capture {{{unknown.pop()}}}")

    def _convert(self, key: str, value: Any, kind: type[T]) -> T:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            cause, _, inner_key = str(error).partition(" - at `$")
        key = f"{key}{inner_key.rstrip('`')}".lstrip(".")
        cause = cause.replace(" | null", "")  # TOML has none
        if "unknown field" in cause:
            cause += f". The keys here are {', '.join(kind.__annotations__)}"
        if key == "rules":
            cause += ". Begin each rule with [[rules]], in double brackets"
        raise self._mistake(key, cause)

    def _mistake(self, key: str, cause: str) -> RunlakeError:
        return RunlakeError(f"{self.file}: {key}: {cause}" if key else f"{self.file}: {cause}")


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        data = file.read_bytes()
        return tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RunlakeError(f"{file}: {error}") from error
