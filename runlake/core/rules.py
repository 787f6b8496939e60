"""The user's rules: what the files do not say, given by path pattern."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from runlake.core.paths import upwards

MODES = ("train", "test", "collect")
STEP_UNITS = ("env_step", "episode", "update", "iteration", "epoch")
FACTS = ("algorithm", "environment", "seed", "mode", "variant", "reward_tag", "step_unit", "time_zone")

PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_TOKEN = re.compile(rf"\*\*/|/\*\*$|\*\*|\*|\?|{PLACEHOLDER.pattern}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "/**": "(?:/.*)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_CAPTURES = {"seed": r"\d{1,18}", "mode": f"(?i:{'|'.join(MODES)})"}


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Translate a pattern into an expression that matches the end of a path, in whole names."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")

    def translate(token: re.Match[str]) -> str:
        if name := token[1]:
            return f"(?P<{name}>{_CAPTURES.get(name, '[^/]+?')})"
        return _WILDCARDS.get(token[0]) or re.escape(token[0])

    start = "^" if pattern.startswith("/") else "(?:^|/)"
    return re.compile(f"{start}{_TOKEN.sub(translate, pattern)}$")


class Rule(NamedTuple):
    path: str
    pattern: re.Pattern[str]
    facts: Mapping[str, Any]
    labels: Mapping[str, str]

    def match(self, location: str) -> dict[str, str] | None:
        """Return what the pattern captures from a run's path or, failing that, from the nearest folder above it."""
        found = next(filter(None, map(self.pattern.search, upwards(location))), None)
        return found.groupdict() if found else None


class RuleFacts(NamedTuple):
    """What the rules say of one run."""

    algorithm: str | None = None
    environment: str | None = None
    seed: int | None = None
    mode: str | None = None
    variant: str | None = None
    reward_tag: str | None = None
    step_unit: str | None = None
    time_zone: str | None = None
    labels: Mapping[str, str] = {}
    weight: int = 1
    """Grows with how much they say. Of two copies of a run, the one that the user describes counts."""


def facts_for(location: str, rules: Sequence[Rule], time_zone: str | None, used: set[str]) -> RuleFacts:
    """Apply the rules that match, in order, so that a later one wins. Their patterns are added to `used`."""
    facts: dict[str, Any] = {"time_zone": time_zone}
    for rule in rules:
        captured = rule.match(location)
        if captured is None:
            continue
        used.add(rule.path)
        labels = {name: value for name, value in captured.items() if name not in FACTS}
        labels |= {name: _filled(value, captured) for name, value in rule.labels.items()}
        facts |= {name: value for name, value in captured.items() if name in FACTS}
        facts |= {name: _filled(value, captured) for name, value in rule.facts.items()}
        facts["labels"] = facts.get("labels", {}) | labels
    if "seed" in facts:
        facts["seed"] = int(facts["seed"])
    return RuleFacts(**facts, weight=len(facts) + len(facts.get("labels", ())))


def _filled(value: Any, captured: Mapping[str, str]) -> Any:
    return PLACEHOLDER.sub(lambda found: captured[found[1]], value) if isinstance(value, str) else value
