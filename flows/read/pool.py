"""Worker processes on this machine."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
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
        self._lock = threading.Lock()
        self._idle: list[Any] = []
        self._started: list[Any] = []
        self._closed = False

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in an idle process, or else in a new one. It is for threads other than the main one."""
        executor = None
        try:
            with self._lock:  # so that no process starts behind the back of `close`
                if self._closed:
                    raise CancelledError
                executor = self._idle.pop() if self._idle else self._start()
                _block_ctrl_c()
                future = executor.submit(function, *arguments)
            result: T = future.result()
        except BrokenExecutor as error:
            executor = None
            raise WorkerDiedError(str(error)) from error
        finally:
            if executor:
                self._idle.append(executor)
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
        while self._started:
            self._started.pop().shutdown(wait=True, kill_workers=True)

    def _start(self) -> Any:
        import loky  # unlike multiprocessing, it does not run the user's script again in each worker

        executor = loky.ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT)
        self._started.append(executor)
        return executor


def _block_ctrl_c() -> None:
    """A terminal sends it to workers too. One that this thread starts inherits the block, and so prints nothing."""
    if sys.platform != "win32":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # or loky would start it, which lifts the block
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _prepare(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no block
    gc.set_threshold(100_000)  # imports and readers make many objects and few cycles
    _end_with(parent)


def _end_with(parent: int) -> None:
    """Have this worker end when its parent does, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.getppid() == parent:  # not so behind the launcher of a Windows environment, which ends its children itself
        threading.Thread(target=watch, daemon=True).start()
    elif os.name == "posix":
        os._exit(1)
