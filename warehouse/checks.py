"""When each source was last checked. An ingest that finds no change publishes nothing, so no snapshot can say.

The file lies beside the pointer. No result depends on it: without it, a source only seems longer unchecked than it is.
"""

import json
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from runlake.warehouse.snapshot.disk import replace_file

CHECKS = "checks.json"
_CLOCK_SKEW_SECONDS = 600


class Check(msgspec.Struct):
    at: float
    host: str | None = None
    """The machine that saw the source. Another may not have it mounted."""


def read_checks(warehouse: Path) -> dict[str, Check]:
    """Return each source's last successful check. One in the future is left out: it would hide a dead schedule."""
    try:
        checks = msgspec.convert(json.loads((warehouse / CHECKS).read_bytes()), dict[str, Check])
    except (OSError, ValueError, msgspec.ValidationError):
        return {}
    latest = time.time() + _CLOCK_SKEW_SECONDS
    return {source: check for source, check in checks.items() if 0 < check.at < latest}


def record_checks(warehouse: Path, sources: Iterable[str]) -> None:
    """Note that the latest snapshot is up to date with these sources. Needs the writer's lock."""
    checks = read_checks(warehouse) | dict.fromkeys(sources, Check(time.time(), socket.gethostname()))
    with suppress(OSError):
        replace_file(warehouse / CHECKS, json.dumps(msgspec.to_builtins(checks), indent=1).encode())
