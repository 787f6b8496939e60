"""How a warehouse is doing: whether its sources are there and are being checked, and what stands in it."""

import json
import os
import socket
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from runlake.core import storage
from runlake.core.paths import joined, upwards, within_any
from runlake.warehouse import catalog
from runlake.warehouse.checks import Check, read_checks
from runlake.warehouse.snapshot.store import Snapshot

SourceState = Literal["gone", "unreadable", "unchecked", "overdue", "empty", "ok"]


@dataclass
class SourceStatus:
    source: str
    state: SourceState
    watched: bool
    """Whether it decides the warehouse's health."""
    checked_at: datetime | None
    """Its last successful check, if that is known."""
    present_runs: int
    missing_runs: int

    @property
    def is_failing(self) -> bool:
        return self.watched and self.state not in ("empty", "ok")


@dataclass
class StandingError:
    location: str
    line: int | None
    code: str
    message: str


@dataclass
class LiveRun:
    run_id: str
    name: str
    total_steps: int | None


@dataclass
class Status:
    healthy: bool
    warehouse: str
    format: int
    snapshot: str
    bytes: int
    runs: int
    sources: list[SourceStatus]
    errors: list[StandingError]
    live_runs: list[LiveRun]


def read_status(snapshot: Snapshot, watched: Sequence[str], max_age_seconds: float | None) -> Status:
    """Judge the `watched` sources, and list the other ingested ones. If none is named, judge them all."""
    with catalog.connect(snapshot) as connection:
        known = _KnownSources(connection, read_checks(snapshot.root))
        errors = "select source, path, line, code, message from problems where severity = 'error' order by all"
        standing = [
            StandingError(joined(source, path), *rest) for source, path, *rest in connection.execute(errors).fetchall()
        ]
        live = "select run_id, name, total_steps from runs where status = 'running' and duplicate_of is null"
        live_runs = [LiveRun(*row) for row in connection.execute(f"{live} order by name, run_id").fetchall()]

    sources = [known.status(source, True, max_age_seconds) for source in watched]
    named = set(watched)
    for source in known.widest():
        if not within_any(source, named):
            other = known.status(source, not watched, max_age_seconds)
            if other.state != "gone" or other.present_runs or other.missing_runs:  # else nothing is left of it
                sources.append(other)
    sources.sort(key=lambda source: (not source.is_failing, not source.watched, source.source))
    nothing_is_checked = max_age_seconds is not None and not sources
    return Status(
        healthy=not nothing_is_checked and not any(source.is_failing for source in sources),
        warehouse=str(snapshot.root),
        format=snapshot.pointer.format,
        snapshot=snapshot.id,
        bytes=_disk_use(snapshot.root),
        runs=sum(part.rows for part in snapshot.parts if part.table == "runs"),
        sources=sources,
        errors=standing,
        live_runs=live_runs,
    )


class _RunCounts(NamedTuple):
    """Runs by location and `source_state`."""

    at: Counter[tuple[str, str]]
    below: Counter[tuple[str, str]]

    def of(self, source: str, state: str) -> int:
        """A source holds runs, or is a piece of one."""
        return self.below[source, state] or sum(self.at[above, state] for above in upwards(source))


class _KnownSources:
    """What ingests have seen of their sources. Checking a folder checks all that is in it."""

    def __init__(self, connection: catalog.Connection, checks: dict[str, Check]) -> None:
        self._checks = checks
        receipts = "select sources, max(epoch(ended_at)) from ingests where sources is not null group by 1 order by 2"
        self._published = {
            source: Check(at) for text, at in connection.execute(receipts).fetchall() for source in json.loads(text)
        }
        self._gone, self._unreadable = set[str](), set[str]()
        faults = "select source, path, code from problems where code in ('source_gone', 'unreadable')"
        for source, path, code in connection.execute(faults).fetchall():
            (self._gone if code == "source_gone" else self._unreadable).add(joined(source, path))
        self._runs = _RunCounts(Counter(), Counter())
        for source, path, state in connection.execute("select source, path, source_state from runs").fetchall():
            location = joined(source, path)
            self._runs.at[location, state] += 1
            self._runs.below.update((above, state) for above in upwards(location))

    def widest(self) -> list[str]:
        """Return the sources ever ingested that lie in no other."""
        sources = self._checks.keys() | self._published.keys() | self._gone
        return [source for source in sources if sources.intersection(upwards(source)) == {source}]

    def status(self, source: str, watched: bool, max_age_seconds: float | None) -> SourceStatus:
        present, missing = self._runs.of(source, "present"), self._runs.of(source, "missing")
        check = self._last_check(source)
        state: SourceState = "ok" if present else "empty"
        if within_any(source, self._gone) or _is_gone_now(source, check):
            state = "gone"
        elif within_any(source, self._unreadable):
            state = "unreadable"
        elif check is None:
            state = "unchecked"
        elif max_age_seconds is not None and time.time() - check.at > max_age_seconds:
            state = "overdue"
        if state in ("gone", "unreadable"):  # neither a receipt nor a wider check shows that it was there
            check = self._checks.get(source)
        checked_at = datetime.fromtimestamp(int(check.at), UTC) if check else None
        return SourceStatus(source, state, watched, checked_at, present, missing)

    def _last_check(self, source: str) -> Check | None:
        """The receipts stand in for checks that were lost, or made by a version that kept none."""
        checks = (self._checks.get(place) or self._published.get(place) for place in upwards(source))
        return max(filter(None, checks), key=lambda check: check.at, default=None)


def _is_gone_now(source: str, check: Check | None) -> bool:
    """Look for a source on disk, unless it is another machine that checks it."""
    if storage.is_url(source) or (check and check.host not in (None, socket.gethostname())):
        return False
    try:
        os.stat(source)
    except OSError as error:
        return not isinstance(error, PermissionError)  # whoever asks may have fewer rights than the ingest
    return False


def _disk_use(root: Path) -> int:
    """Snapshots share files by hard links, which count once."""
    sizes = {}
    for folder, _, names in os.walk(root):
        for name in names:
            with suppress(OSError):  # an ingest may be removing it
                file = os.lstat(os.path.join(folder, name))
                sizes[file.st_ino or (folder, name)] = file.st_size
    return sum(sizes.values())
