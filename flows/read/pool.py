"""Worker processes on this machine."""

import gc
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # glibc would hand each file's arrays back to the system, and the next file would fault the pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class WorkerDiedError(Exception):
    """The process that ran a batch ended without a result."""


class WorkerPool:
    """Each process has an executor of its own, so that a death is known to belong to one call and disturbs no other."""

    def __init__(self) -> None:
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._started: list[Any] = []

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in an idle process, or else in a new one. Several threads may do so at once."""
        executor = self._start() if self._idle.empty() else self._idle.get()
        try:
            result: T = executor.submit(function, *arguments).result()
        except BrokenExecutor as error:
            executor = self._start()
            raise WorkerDiedError(str(error)) from error
        finally:
            self._idle.put(executor)
        return result

    def close(self) -> None:
        started, self._started = self._started, []
        self._idle = SimpleQueue()
        for executor in started:
            executor.shutdown(wait=True, kill_workers=True)

    def _start(self) -> Any:
        import loky  # unlike multiprocessing, it does not run the user's script again in each worker

        executor = loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT)
        self._started.append(executor)
        return executor


def _prepare(parent: int) -> None:
    gc.set_threshold(100_000)  # imports and readers make many objects and few cycles
    _end_with(parent)


def _end_with(parent: int) -> None:
    """Have this worker end when its parent does, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:  # not so behind the launcher of a Windows environment, which ends its children itself
        threading.Thread(target=watch, daemon=True).start()
    elif os.name == "posix":
        os._exit(1)
