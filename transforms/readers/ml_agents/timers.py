"""`timers.json`: the times, versions, flags and last rewards of the launch that exited last."""

import re
from dataclasses import dataclass, field
from typing import Any

from runlake.transforms.model.files import File
from runlake.transforms.readers.ml_agents.status import LATEST_TIME, read_object

_FLAG = re.compile(r"(?<!\S)--(resume|inference)(?!\S)|(?<!\S)--(seed|initialize-from)[= ](\S+)")


@dataclass
class Timers:
    started_at: float | None = None
    ended_at: float | None = None
    total_seconds: float | None = None
    versions: dict[str, str] = field(default_factory=dict)
    flags: dict[str, str | bool] = field(default_factory=dict)
    """The few that matter, spelled as settings. The rest of the command line names the user's folders."""
    gauges: dict[str, Any] = field(default_factory=dict)

    def reward_gauge(self, behavior: str) -> dict[str, Any]:
        """Return the last `value`, and the `min`, `max` and `count`, of a behavior's mean rewards."""
        return section(self.gauges, f"{behavior.replace(' ', '')}.Environment.CumulativeReward.mean")


def read_timers(file: File | None) -> Timers:
    document = read_object(file) if file else None
    if document is None:
        return Timers()
    metadata = section(document, "metadata")
    flags = _FLAG.findall(str(metadata.get("command_line_arguments")))
    return Timers(
        _seconds(metadata.get("start_time_seconds")),
        _seconds(metadata.get("end_time_seconds")),
        _seconds(document.get("total")),
        # Python's version goes on to name its compiler.
        {key: str(value).partition(" ")[0] for key, value in metadata.items() if key.endswith("_version") and value},
        {(switch or name).replace("-", "_"): value or True for switch, name, value in flags},
        section(document, "gauges"),
    )


def section(document: dict[Any, Any], key: Any) -> dict[Any, Any]:
    """Return a part of a document that should be a mapping. Empty if it is absent, null or anything else."""
    value = document.get(key)
    return value if isinstance(value, dict) else {}


def _seconds(value: Any) -> float | None:
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < LATEST_TIME else None
