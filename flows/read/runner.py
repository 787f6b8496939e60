"""Cutting the work into batches, and getting each one read whatever fails."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import polars as pl

from runlake.flows.crawl.jobs import ReadJob
from runlake.flows.read.batch import Batch, BatchResult, read_batch
from runlake.flows.read.job import Refusal
from runlake.flows.read.pool import WorkerDiedError, WorkerPool
from runlake.transforms.model.files import TransientError

T = TypeVar("T")

RETRY_DELAYS = (0.2, 1.0)
"""Seconds to wait before each further attempt at a batch that met a transient I/O error."""

BATCH_COST = 96 << 20
CLAIM_COST = 160 << 10
"""Work is counted in bytes of input. A claim costs as much as this many, whatever its size."""
POOL_FROM = 192 << 20
"""Below this much work, starting processes takes longer than they save."""


class Runner:
    """Runs an ingest's steps on this machine. Prefect's runners change where they run, and nothing of what they do."""

    is_remote = False
    """Whether parts may be written on other machines. Each must then flush its own, which this one cannot do for it."""

    def __init__(self, workers: int | None = None) -> None:
        self._asked = workers
        self.workers = 1
        self._pool = WorkerPool(may_be_used=workers != 1)

    def step(self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        """Run a step that needs the whole state, and so stays in this process: the crawl or the publication."""
        return function(*arguments)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a step that goes through many rows: a rewrite or the audit."""
        return function(*arguments)

    def split(self, jobs: Iterable[ReadJob], claims: int, size: int) -> Iterator[list[ReadJob]]:
        """Choose the number of workers for so many claims and bytes. The batches are cut as they are asked for."""
        total = size + claims * CLAIM_COST
        self.workers = self.choose_workers(total, claims)
        rounds = max(math.ceil(total / (BATCH_COST * self.workers)), 1)
        return _batches(jobs, total / (rounds * self.workers))

    def choose_workers(self, cost: int, claims: int) -> int:
        if self._asked is not None:
            return self._asked
        if cost < POOL_FROM or claims < 2:
            return 1
        cores = pl.thread_pool_size()  # unlike `os`, it knows a container's limit
        return min(cores, claims, cost // BATCH_COST)

    def read(self, batches: Iterable[Batch], meanwhile: Callable[[], None]) -> Iterator[tuple[int, BatchResult]]:
        """Yield each batch's number and result as it is ready. Only two batches for each worker exist at a time.

        `meanwhile` is called when only the last batch is still being read, so that there is a core to spare.
        """
        if self.workers == 1:
            yield from enumerate(map(self.read_patiently, batches))
            return
        threads = ThreadPoolExecutor(self.workers)
        waiting = enumerate(batches)
        running: dict[Future[BatchResult], int] = {}
        try:
            while True:
                for number, batch in islice(waiting, 2 * self.workers - len(running)):
                    running[threads.submit(copy_context().run, self.read_patiently, batch)] = number
                if not running:
                    self._pool.dismiss()
                    return
                if len(running) == 1:
                    meanwhile()
                future = next(as_completed(running))
                yield running.pop(future), future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def read_patiently(self, batch: Batch) -> BatchResult:
        """Read a batch, and try again after a transient I/O error."""
        for delay in RETRY_DELAYS:
            try:
                return self.read_once(batch)
            except TransientError:
                time.sleep(delay)
        return self.read_once(replace(batch, last_attempt=True))

    def read_once(self, batch: Batch) -> BatchResult:
        """Make one attempt at a batch. If it kills its worker, halve it until the claim that does so stands alone."""
        try:
            return self.execute(batch)
        except WorkerDiedError:
            if batch.refusal:
                raise
        if len(batch.jobs) > 1:
            return sum(map(self.read_once, batch.halves()), BatchResult())
        try:
            return self.execute(batch)  # the first death may have had another cause
        except WorkerDiedError:
            message = "the process that read it died, twice; it is tried again at the next ingest"
            return self.read_once(replace(batch, refusal=Refusal("worker_died", message)))

    def execute(self, batch: Batch) -> BatchResult:
        return read_batch(batch) if self.workers == 1 else self._pool.run(read_batch, batch)

    def close(self) -> None:
        self._pool.close()


def _batches(jobs: Iterable[ReadJob], wanted_cost: float) -> Iterator[list[ReadJob]]:
    """Batches of about one cost keep all workers busy, and the limit bounds their memory."""
    batch: list[ReadJob] = []
    filled = 0
    for job in jobs:
        cost = job.size + CLAIM_COST
        if batch and (filled >= wanted_cost or filled + cost > 1.5 * BATCH_COST):
            yield batch
            batch, filled = [], 0
        batch.append(job)
        filled += cost
    if batch:
        yield batch
