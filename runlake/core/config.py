"""An ingest's settings, from arguments, the environment and `runlake.toml`."""

import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from runlake.core import remote
from runlake.core.errors import RunlakeError

if TYPE_CHECKING:
    from runlake.core.rules import Rule

FILE_NAME = "runlake.toml"
Location = str | os.PathLike[str]

_KEYS: dict[str, type | tuple[type, ...]] = {
    "warehouse": str,
    "sources": list,
    "exclude": list,
    "time_zone": str,
    "views": str,
    "live_minutes": (int, float),
    "grace_minutes": (int, float),
    "lock_wait_minutes": (int, float),
    "rules": list,
    "reference_scores": dict,
}
_WORDS = {str: "text", list: "a list", dict: "a table", int: "a whole number", (int, float): "a number"}


class Settings(NamedTuple):
    warehouse: Path
    sources: tuple[str, ...]
    """Absolute paths with forward slashes, or URLs."""
    exclude: tuple[re.Pattern[str], ...]
    rules: "tuple[Rule, ...]"
    time_zone: str | None
    views: Path | None
    reference_scores: dict[str, list[float]]
    live_seconds: float
    grace_seconds: float
    lock_wait_seconds: float
    file: Path | None


def find_file(config: Location | None = None) -> Path | None:
    """Return the named file, else the one in RUNLAKE_CONFIG, else the nearest in or above the working directory."""
    if named := config or os.environ.get("RUNLAKE_CONFIG"):
        return Path(named).expanduser().absolute()
    here = Path.cwd()
    return next((folder / FILE_NAME for folder in (here, *here.parents) if (folder / FILE_NAME).is_file()), None)


def find_warehouse(warehouse: Location | None = None, config: Location | None = None) -> Path:
    if named := warehouse or os.environ.get("RUNLAKE_WAREHOUSE"):
        if remote.is_url(str(named)):
            raise RunlakeError("A warehouse is a folder on a disk. Only sources and export targets can be URLs.")
        return Path(named).expanduser().resolve()
    file = find_file(config)
    if file and "warehouse" in (document := _Document(file)).values:
        return document.path(document.values["warehouse"]).resolve()
    return Path("runlake-warehouse").resolve()


def load_settings(
    paths: Iterable[Location] = (), warehouse: Location | None = None, config: Location | None = None
) -> Settings:
    from runlake.core.rules import compile_pattern  # here, so that queries start without it

    file = find_file(config)
    document = _Document(file)
    values = document.values
    listed = [text if remote.is_url(text) else document.path(text) for text in document.texts("sources")]
    scores = values.get("reference_scores", {})
    return Settings(
        warehouse=find_warehouse(warehouse, config),
        sources=tuple(dict.fromkeys(map(_location, list(paths) or listed))),
        exclude=tuple(map(compile_pattern, document.texts("exclude"))),
        rules=tuple(document.rule(f"rules[{n}]", rule) for n, rule in enumerate(values.get("rules", []), 1)),
        time_zone=document.zone("time_zone", values["time_zone"]) if "time_zone" in values else None,
        views=document.path(values["views"]) if "views" in values else None,
        reference_scores={name: document.scores(f"reference_scores.{name}", pair) for name, pair in scores.items()},
        live_seconds=document.seconds("live_minutes", 15),
        grace_seconds=document.seconds("grace_minutes", 10),
        lock_wait_seconds=document.seconds("lock_wait_minutes", 10),
        file=file,
    )


def _location(path: Location) -> str:
    if not str(path):
        raise RunlakeError("A source's path is empty.")
    return remote.normalise(str(path)) if remote.is_url(str(path)) else Path(path).expanduser().resolve().as_posix()


class _Document:
    """`runlake.toml`, and the checks that name a mistake by its key."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.values: dict[str, Any] = {}
        if file:
            try:
                data = file.read_bytes()
                self.values = tomllib.loads(
                    data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
                )
            except (OSError, ValueError) as error:
                raise RunlakeError(f"{file}: {error}") from error
            self.check_table("", self.values, _KEYS)

    def mistake(self, key: str, cause: str) -> RunlakeError:
        return RunlakeError(f"{self.file}: {key}: {cause}")

    def check(self, key: str, value: Any, kind: type | tuple[type, ...]) -> None:
        if not isinstance(value, kind) or isinstance(value, bool):
            hint = ". Begin each rule with [[rules]], in double brackets" if key == "rules" else ""
            raise self.mistake(key, f"must be {_WORDS[kind]}, not {value!r}{hint}")

    def check_table(self, key: str, table: Any, kinds: Mapping[str, type | tuple[type, ...]]) -> None:
        self.check(key, table, dict)
        for name, value in table.items():
            full = f"{key}.{name}" if key else name
            if name not in kinds:
                raise self.mistake(full, f"no such key. The keys here are {', '.join(kinds)}")
            self.check(full, value, kinds[name])

    def path(self, text: str) -> Path:
        return (self.file.parent if self.file else Path()) / Path(text).expanduser()

    def texts(self, key: str) -> list[str]:
        texts: list[str] = self.values.get(key, [])
        for number, text in enumerate(texts, 1):
            self.check(f"{key}[{number}]", text, str)
        return texts

    def seconds(self, key: str, default: float) -> float:
        if not (minutes := self.values.get(key, default)) >= 0:
            raise self.mistake(key, "must be zero or more")
        return float(minutes * 60)

    def zone(self, key: str, name: str) -> str:
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise self.mistake(key, f"{name!r} is no time zone. Use a name such as UTC or Asia/Shanghai") from None

    def scores(self, key: str, pair: Any) -> list[float]:
        self.check_table(key, pair, {"low": (int, float), "high": (int, float)})
        if len(pair) < 2 or not -math.inf < pair["low"] < pair["high"] < math.inf:
            raise self.mistake(key, "needs low and high, with low below high")
        return [float(pair["low"]), float(pair["high"])]

    def rule(self, key: str, table: Any) -> "Rule":
        from runlake.core.rules import FACTS, MODES, PLACEHOLDER, STEP_UNITS, Rule, compile_pattern

        self.check_table(key, table, {"path": str, **dict.fromkeys(FACTS, str), "seed": int, "labels": dict})
        if not table.get("path"):
            raise self.mistake(f"{key}.path", "is missing")
        captures = PLACEHOLDER.findall(table["path"])
        if len(set(captures)) < len(captures) or {"step_unit", "time_zone"} & set(captures):
            raise self.mistake(f"{key}.path", "can capture a name once only, and neither step_unit nor time_zone")
        for name, words in (("mode", MODES), ("step_unit", STEP_UNITS)):
            if name in table and table[name] not in words:
                raise self.mistake(f"{key}.{name}", f"must be one of {', '.join(words)}, not {table[name]!r}")
        if "time_zone" in table:
            self.zone(f"{key}.time_zone", table["time_zone"])
        facts = {name: table[name] for name in FACTS if name in table}
        labels = {}
        for name, value in table.get("labels", {}).items():
            if isinstance(value, dict | list):
                raise self.mistake(f"{key}.labels.{name}", "must be text, a number or a boolean")
            labels[name] = str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in (*facts.items(), *((f"labels.{name}", value) for name, value in labels.items())):
            if unknown := set(PLACEHOLDER.findall(str(value))) - set(captures):
                raise self.mistake(f"{key}.{name}", f"the rule's path does not capture {{{unknown.pop()}}}")
        return Rule(table["path"], compile_pattern(table["path"]), facts, labels)
