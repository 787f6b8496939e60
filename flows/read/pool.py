"""Worker processes on this machine."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import suppress
from typing import Any, TypeVar

from runlake.flows.read.template import ForkedWorker, make_template, runs_only_own_code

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
    """Each process takes one call at a time, so that a death is known to belong to that call and disturbs no other.

    Make the pool before polars, Arrow or DuckDB are used: then its workers can be forked, and need import nothing.
    """

    def __init__(self, may_be_used: bool = True) -> None:
        self._lock = threading.Lock()
        self._idle: list[ForkedWorker | _FreshWorker] = []
        self._fresh: list[_FreshWorker] = []
        self._closed = False
        if runs_only_own_code():
            _spare_pandas()
        self._template = make_template(_prepare_copy) if may_be_used else None

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function in an idle process, or else in a new one. It is for threads other than the main one."""
        worker = None
        try:
            with self._lock:  # so that no process starts behind the back of `close`
                if self._closed:
                    raise CancelledError
                worker = self._idle.pop() if self._idle else self._start()
                wait = worker.submit(function, *arguments)
            result: T = wait()
        except BrokenExecutor as error:
            worker = None
            raise WorkerDiedError(str(error)) from error
        finally:
            if worker:
                self._idle.append(worker)
        return result

    def dismiss(self) -> None:
        """Say that no more calls will come. Copies then give up their memory while this process goes on."""
        if self._template:
            self._template.dismiss()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            template, self._template = self._template, None
        if template:
            template.close()
        while self._fresh:
            self._fresh.pop().close()

    def _start(self) -> "ForkedWorker | _FreshWorker":
        if self._template:
            with suppress(OSError):
                return self._template.start_worker()
        self._fresh.append(_FreshWorker())
        return self._fresh[-1]


class _FreshWorker:
    """A new interpreter."""

    def __init__(self) -> None:
        import loky  # unlike multiprocessing, it does not run the user's script again in each worker

        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Return what waits for the result."""
        _block_ctrl_c()
        wait: Callable[[], Any] = self._executor.submit(function, *arguments).result
        return wait

    def close(self) -> None:
        self._executor.shutdown(wait=True, kill_workers=True)


def _spare_pandas() -> None:
    """Where pandas is installed, Arrow imports it to see whether a list is a Series. It tries only once."""
    import pyarrow as pa

    class NoPandas:
        def find_spec(self, name: str, *_: Any) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, finder := NoPandas())
    pa.array([])
    sys.meta_path.remove(finder)


def _block_ctrl_c() -> None:
    """A terminal sends it to workers too. One that this thread starts inherits the block, and so prints nothing."""
    if sys.platform != "win32":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # or loky would start it, which lifts the block
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _prepare(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no block
    gc.set_threshold(500_000)  # imports and readers make many objects and few cycles
    _end_with(parent)


def _prepare_copy(parent: int) -> None:
    """The libraries are loaded, and have read the environment that a fresh worker starts with."""
    import numpy as np
    import polars as pl
    import pyarrow as pa

    os.environ.update(_WORKER_ENVIRONMENT)
    pl.Config.reload_env_vars()
    pa.set_cpu_count(1)
    np.empty(31 << 20, np.uint8)  # glibc raises both its thresholds when it sees so large a block freed
    _prepare(parent)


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
