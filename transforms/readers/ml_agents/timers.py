"""`timers.json`: the times, versions, flags and last rewards of the launch that exited last."""

import re
from typing import Any

from runlake.transforms.model.files import File
from runlake.transforms.readers.ml_agents.status import LATEST_TIME, read_object

_FLAG = re.compile(r"(?<!\S)--(resume|inference)(?!\S)|(?<!\S)--(seed|initialize-from)[= ](\S+)")


class Timers:
    def __init__(self, file: File | None) -> None:
        document = read_object(file)
        metadata = section(document, "metadata")
        self.started_at = _seconds(metadata.get("start_time_seconds"))
        self.ended_at = _seconds(metadata.get("end_time_seconds"))
        self.total_seconds = _seconds(document.get("total"))
        versions = {key: str(value) for key, value in metadata.items() if key.endswith("_version") and value}
        # Python's version goes on to name its compiler.
        self.versions = {key.replace("pytorch", "torch"): text.partition(" ")[0] for key, text in versions.items()}
        flags = _FLAG.findall(str(metadata.get("command_line_arguments")))
        self.flags = {(switch or name).replace("-", "_"): value or True for switch, name, value in flags}
        """The few that matter, spelled as settings. The rest of the command line names the user's folders."""
        self.gauges = section(document, "gauges")

    def reward_gauge(self, behavior: str) -> dict[str, Any]:
        """Return the last `value`, and the `min`, `max` and `count`, of a behavior's mean rewards."""
        return section(self.gauges, f"{behavior.replace(' ', '')}.Environment.CumulativeReward.mean")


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
