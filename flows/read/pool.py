"""Where batches run: in this process, or in a pool of worker processes."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from dataclasses import replace
from queue import SimpleQueue
from typing import Any, TypeVar

from runlake.flows.crawl.plan import Task
from runlake.flows.read.batch import Batch, BatchResult, read_batch
from runlake.transforms.model.files import TransientError

T = TypeVar("T")

RETRY_DELAYS = (0.2, 1.0)
"""Seconds to wait before each further attempt at a batch that met a passing I/O error."""

BATCH_COST = 96 << 20
CLAIM_COST = 160 << 10
"""Work is counted in bytes of input. A claim costs as much as this many, whatever its size."""
POOL_FROM = 192 << 20
"""Below this much work, starting processes takes longer than they save."""

_WORKER_ENVIRONMENT = {
    **dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # glibc would hand each file's arrays back to the system, and the next file would fault the pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class WorkerDiedError(Exception):
    """The process that ran a batch ended without a result."""


class Runner:
    """Runs an ingest's batches. Prefect's runners change how they are submitted, and nothing of what they do."""

    def __init__(self, workers: int | None = None) -> None:
        self._asked = workers
        self.workers = 1
        self._idle: SimpleQueue[Any] = SimpleQueue()
        self._started: list[Any] = []

    def split(self, tasks: Sequence[Task]) -> list[list[Task]]:
        """Choose the number of workers, and cut the tasks into batches that bound memory and keep all busy."""
        costs = [task.size + CLAIM_COST for task in tasks]
        total = sum(costs)
        self.workers = self.choose_workers(total, len(tasks))
        count = -(-total // (BATCH_COST * self.workers)) * self.workers
        batches: list[list[Task]] = []
        filled = 0
        for task, cost in zip(tasks, costs, strict=True):
            if not batches or filled >= total / count or filled + cost > 1.5 * BATCH_COST:
                batches.append([])
                filled = 0
            batches[-1].append(task)
            filled += cost
        return batches

    def choose_workers(self, cost: int, claims: int) -> int:
        if self._asked is not None:
            return self._asked
        if cost < POOL_FROM or claims < 2:
            return 1
        import loky

        return int(min(loky.cpu_count(), claims, cost // BATCH_COST))

    def read(self, batches: Sequence[Batch]) -> Iterator[BatchResult]:
        """Yield each batch's result as it is ready."""
        if self.workers == 1:
            yield from map(self.read_patiently, batches)
            return
        threads = ThreadPoolExecutor(self.workers)
        try:
            futures = [threads.submit(copy_context().run, self.read_patiently, batch) for batch in batches]
            for future in as_completed(futures):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run another step that goes through many rows: a rewrite or the audit."""
        return function(*arguments)

    def read_patiently(self, batch: Batch) -> BatchResult:
        """Read a batch, and try again after a passing I/O error."""
        for delay in RETRY_DELAYS:
            try:
                return self.read_one(batch)
            except TransientError:
                time.sleep(delay)
        return self.read_one(replace(batch, last_attempt=True))

    def read_one(self, batch: Batch) -> BatchResult:
        """Make one attempt at a batch. If it kills its worker, halve it until the claim that does so stands alone."""
        try:
            return self.execute(batch)
        except WorkerDiedError:
            if batch.verdict:
                raise
        if len(batch.tasks) > 1:
            return sum(map(self.read_one, batch.halves()), BatchResult())
        try:
            return self.execute(batch)  # the first death may have had another cause
        except WorkerDiedError:
            verdict = ("worker_died", "the process that read it died, twice; it is tried again at the next ingest")
            return self.read_one(replace(batch, verdict=verdict))

    def execute(self, batch: Batch) -> BatchResult:
        if self.workers == 1:
            return read_batch(batch)
        # One executor for each process, so that a death is known to belong to this batch and disturbs no other.
        executor = self._start() if self._idle.empty() else self._idle.get()
        try:
            result: BatchResult = executor.submit(read_batch, batch).result()
        except BrokenExecutor as error:
            executor = self._start()
            raise WorkerDiedError(str(error)) from error
        finally:
            self._idle.put(executor)
        return result

    def _start(self) -> Any:
        import loky  # unlike multiprocessing, it does not run the user's script again in each worker

        executor = loky.ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT)
        self._started.append(executor)
        return executor

    def close(self) -> None:
        started, self._started = self._started, []
        self._idle = SimpleQueue()
        for executor in started:
            executor.shutdown(wait=True, kill_workers=True)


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
