"""The ingest as a Prefect flow, with a task for each batch. `prefect_setup.prepare` comes before this import."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from prefect.settings import get_current_settings, temporary_settings
from prefect.states import State
from prefect.utilities.annotations import quote

from runlake.flows import announce
from runlake.flows.batch import Batch, BatchResult
from runlake.flows.ingest import IngestResult, Observer, ingest
from runlake.flows.runner import RETRY_DELAYS, Runner
from runlake.flows.settings import Settings, load_settings
from runlake.transforms.files import PassingError
from runlake.warehouse import catalog
from runlake.warehouse.errors import RunlakeError
from runlake.warehouse.store import Warehouse

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


def _is_passing(task: Any, run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, PassingError)


@task(
    name="read-batch",
    retries=len(RETRY_DELAYS),
    retry_delay_seconds=list(RETRY_DELAYS),
    retry_condition_fn=_is_passing,
    cache_policy=NO_CACHE,
    persist_result=False,
)
def read_batch_task(read: Callable[[Batch], BatchResult], batch: Batch) -> quote[BatchResult]:
    """Read a batch of runs into Parquet. Only a passing I/O error is retried: a malformed file stays malformed."""
    # Quoted both ways, or Prefect would search every file and row of a batch for futures.
    return quote(read(replace(batch, last_attempt=task_run.get_run_count() > len(RETRY_DELAYS))))


class TaskRunner(Runner):
    """Runs each batch as a Prefect task, which hands it to this machine's workers."""

    def read_patiently(self, batch: Batch) -> BatchResult:
        result: BatchResult = read_batch_task(self.read_one, quote(batch)).unquote()  # type: ignore[call-overload]
        return result


class _Logging(Observer):
    def say(self, message: str) -> None:
        get_run_logger().info("%s", message)


@flow(name="runlake-ingest", persist_result=False)
def ingest_flow(
    sources: list[str] | None = None,
    warehouse: str | None = None,
    config: str | None = None,
    workers: int | None = None,
    dask: str | None = None,
    repair: bool = False,
) -> IngestResult:
    """Read new and changed runs into a runlake warehouse."""
    settings = load_settings(sources or (), warehouse, config)
    with ExitStack() as stack:
        previous = Warehouse(settings.warehouse).latest()
        before = stack.enter_context(catalog.connect(previous)) if previous else None
        result = ingest(settings, TaskRunner(workers), _observer.get() or _Logging(), repair)
        announce.announce(settings, result, before)
    return result


def run_flow(
    settings: Settings, observer: Observer, workers: int | None, dask: str | None, repair: bool
) -> IngestResult:
    """Run the flow here and now, on the configured server or else on a temporary one."""
    token = _observer.set(observer)
    config = Path(settings.file).as_posix() if settings.file else None
    try:
        with temporary_settings({"PREFECT_SERVER_EPHEMERAL_ENABLED": True}):  # type: ignore[dict-item]
            return ingest_flow(list(settings.sources), str(settings.warehouse), config, workers, dask, repair)
    except RuntimeError as error:
        if "Failed to reach API" not in str(error):
            raise
        raise RunlakeError(
            f"The Prefect server at {get_current_settings().api.url} does not answer. "
            "Start it, or set PREFECT_API_URL to nothing to ingest without Prefect."
        ) from error
    finally:
        _observer.reset(token)
