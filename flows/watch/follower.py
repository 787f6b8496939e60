"""Ingesting whenever the sources change, and knowing how fresh the warehouse is."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing

from runlake.core import storage
from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.caller import IngestResult, Observer
from runlake.flows.ingest import ingest
from runlake.flows.read.runner import Runner
from runlake.flows.unchanged import look_first
from runlake.flows.watch.notices import Notices

IDLE_SHARE = 0.02
"""Of the time, what may go on looking for changes of which the system gave no notice, as on a network disk."""
SHORTEST_PAUSE = 1.5
"""A training writes all the time, and must keep most of the machine."""
SHORTEST_REMOTE_PAUSE = 30.0
"""Each listing of a bucket costs money."""
LONGEST_PAUSE = 60.0
"""A look may have been slow only because it waited for another writer."""
SLOW_SECONDS = 15.0
"""The page says that its data may be stale once an ingest has taken this long."""


class Follower(Observer):
    """One thread calls `follow`. Any may call `staleness`."""

    def __init__(self, load: Callable[[], Settings], workers: int | None, tell: Callable[[str], None]) -> None:
        """`load` is called for each ingest, so that a change to runlake.toml applies. `tell` hears each fault once."""
        self._load, self._workers, self._tell = load, workers, tell
        self._began: float | None = time.monotonic()
        self._activity: str | None = None
        self._fault: str | None = None
        self._has_looked = False

    def say(self, message: str) -> None:
        self._activity = message
        self._tell(message)

    def progress(self, done: int, total: int) -> None:
        self._activity = f"{done:,} of {total:,} new or changed folders are read."

    def staleness(self) -> str | None:
        """Return why the warehouse may be behind its sources."""
        began = self._began
        if began is not None and (not self._has_looked or time.monotonic() - began > SLOW_SECONDS):
            return f"An ingest is under way. {self._activity or ''}".strip()
        return self._fault and f"The last ingest failed: {self._fault}"

    def follow(self, report: Callable[[IngestResult], None], guard: Callable[[], AbstractContextManager[None]]) -> None:
        """Go on until interrupted. `guard` is entered for each ingest, and `report` gets its result."""
        settings = self._load()
        shortest = SHORTEST_REMOTE_PAUSE if any(map(storage.is_url, settings.sources)) else SHORTEST_PAUSE
        with closing(Notices(settings)) as notices:
            while True:
                notices.clear()
                began = time.monotonic()
                with guard():
                    result = self._ingest()
                cost = time.monotonic() - began
                if result:
                    report(result)
                time.sleep(shortest)
                is_quiet = result is None or result.ingest_id is None
                notices.wait(min(cost / IDLE_SHARE, LONGEST_PAUSE) - shortest if is_quiet else 0)

    def _ingest(self) -> IngestResult | None:
        self._began, self._activity = time.monotonic(), None
        try:
            settings = self._load()
            seen = look_first(settings, self)
            result = (
                seen if isinstance(seen, IngestResult) else ingest(settings, Runner(self._workers), self, listed=seen)
            )
        except RunlakeError as error:
            if str(error) != self._fault:
                self._tell(f"{error} Trying again.")
            self._fault = str(error)
            return None
        else:
            self._fault = None
            return result
        finally:
            self._began, self._has_looked = None, True
