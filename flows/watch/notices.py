"""The operating system's notices of changed files. They only hasten an ingest, which is what finds the change."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import watchfiles

from runlake.core.config import Settings

_WAKE_SECONDS = 0.25
"""On Windows, Ctrl-C does not end a wait."""


class Notices:
    def __init__(self, settings: Settings) -> None:
        self._warehouse = settings.warehouse
        self._paths = [path for path in (*settings.sources, settings.file) if path and os.path.exists(path)]
        self._changed, self._closed = threading.Event(), threading.Event()
        self._listener = threading.Thread(target=self._listen, name="notices", daemon=True)

    def clear(self) -> None:
        self._changed.clear()

    def wait(self, seconds: float) -> None:
        """Return when a file has changed since `clear`, or the time is up.

        Listening begins at the first call. On a large tree it holds up all threads, and would delay the first chart.
        """
        if self._listener.ident is None:
            self._listener.start()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self._changed.wait(_WAKE_SECONDS):
            pass

    def close(self) -> None:
        self._closed.set()
        if self._listener.is_alive():
            self._listener.join()

    def _listen(self) -> None:
        def is_outside_warehouse(_: watchfiles.Change, path: str) -> bool:
            return not Path(path).is_relative_to(self._warehouse)

        with suppress(OSError, RuntimeError):  # such as a limit on watched folders; the regular looks remain
            changes = watchfiles.watch(
                *self._paths,
                watch_filter=is_outside_warehouse,
                debounce=200,
                step=100,
                stop_event=self._closed,
                force_polling=False,
                ignore_permission_denied=True,
                rust_timeout=1000,
                yield_on_timeout=True,
            )
            for number, changed in enumerate(changes):
                if changed or number == 0:  # what changed before the listening began gave no notice
                    self._changed.set()
