"""Running an ingest's steps as Prefect tasks. `prefect_setup.prepare` comes before this import.

Arguments and results are quoted, or Prefect would search every file and row in them for futures.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import task_run
from prefect.utilities.annotations import quote

from runlake.flows.read.batch import Batch, BatchResult
from runlake.flows.read.runner import RETRY_DELAYS, Runner
from runlake.transforms.model.files import TransientError

T = TypeVar("T")


def _is_transient(task: Any, run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


@task(
    name="read-batch",
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=list(RETRY_DELAYS),
    retry_condition_fn=_is_transient,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def read_batch_task(read: Callable[[Batch], BatchResult], batch: Batch) -> quote:
    """Read a batch of runs into Parquet. Only a transient I/O error is retried: a malformed file stays malformed."""
    return quote(read(replace(batch, last_attempt=task_run.get_run_count() > len(RETRY_DELAYS))))


@task(cache_policy=NO_CACHE, persist_result=False)
def step_task(step: Callable[[], Any]) -> quote:
    """A step of the ingest that runs in the flow's own process."""
    return quote(step())


class TaskRunner(Runner):
    """Runs the crawl, each batch and the publication as a task. A batch's task hands it to this machine's workers."""

    def step(self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        result: T = step_task.with_options(name=name)(partial(function, *arguments)).unquote()
        return result

    def read_patiently(self, batch: Batch) -> BatchResult:
        result: BatchResult = read_batch_task(self.read_once, quote(batch)).unquote()  # type: ignore[call-overload]
        return result
