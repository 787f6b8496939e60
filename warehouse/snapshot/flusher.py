"""Getting a draft's new files onto the disk, without making the work wait for each."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from runlake.warehouse.snapshot import disk


class Flusher:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(4)  # flushes that overlap share a commit of the journal
        self._begun: dict[Path, Future[None]] = {}

    def begin(self, path: Path) -> None:
        """Flush a file in the background. It must stay where it is until `finish`."""
        self._begun[path] = self._threads.submit(disk.flush, path)

    def finish(self, paths: Iterable[Path]) -> None:
        """Return once these files, and all that were begun, are on the disk. Raise the error of any that is not."""
        for path in paths:
            if path not in self._begun:
                disk.flush(path)
        while self._begun:
            self._begun.popitem()[1].result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
