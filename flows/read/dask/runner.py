"""Running an ingest's batches on a Dask cluster, as Prefect tasks. `prefect_setup.prepare` comes before this import.

Each job is tied to one worker, which has one job at a time. So every worker is checked before its first job, also
one that joins later, and a death is known to belong to one batch, which `Runner` then halves.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from prefect import Flow, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, TaskRunContext
from prefect.settings import get_current_settings, temporary_settings

from runlake.core.errors import RunlakeError
from runlake.flows.read.batch import Batch, BatchResult
from runlake.flows.read.dask import worker as on_worker
from runlake.flows.read.dask.cluster import DaskCluster, WorkerPausedError
from runlake.flows.read.pool import WorkerDiedError
from runlake.flows.read.runner import Runner
from runlake.flows.read.tasks import TaskRunner

T = TypeVar("T")

FIRST_WORKER_SECONDS = 5


class DaskRunner(TaskRunner):
    """Needs a flow run. `workers` is the most to use at once."""

    is_remote = True

    def __init__(self, address: str, warehouse: Path, workers: int | None = None) -> None:
        super().__init__(workers)
        self._address = address
        self._warehouse = warehouse
        self._cluster: DaskCluster | None = None
        self._checked: set[str] = set()

    def choose_workers(self, cost: int, claims: int) -> int:
        count = len(self._connected().workers(FIRST_WORKER_SECONDS))
        return max(1, min(count, self._asked or count, claims))

    def read_patiently(self, batch: Batch) -> BatchResult:
        return Runner.read_patiently(self, batch)  # each attempt is a task on a worker, so this needs none

    def execute(self, batch: Batch) -> BatchResult:
        worker, (result, unseen) = self._run("read-batch", on_worker.read_checked, batch)
        if file := next(filter(on_worker.is_as_listed, unseen), None):  # otherwise it has merely changed
            raise RunlakeError(
                f"The Dask worker at {worker} does not see {file.location} as this machine does. Every worker needs "
                "the sources at the same path on a shared disk, or in the same object store. Nothing was published."
            )
        return result

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            _, result = self._run(function.__name__, function, *arguments)
        except WorkerDiedError:
            _, result = self._run(function.__name__, function, *arguments)
        return result

    def close(self) -> None:
        if self._cluster:
            self._cluster.close()

    def _connected(self) -> DaskCluster:
        if self._cluster is None:
            self._cluster = DaskCluster(self._address)
            self._cluster.check_scheduler()
        return self._cluster

    def _run(self, name: str, function: Callable[..., T], *arguments: Any) -> tuple[str, T]:
        """Call a function as a task on a free worker. Return the worker's address and the result."""
        while True:
            with suppress(WorkerPausedError):
                return self._offer(name, function, *arguments)

    def _offer(self, name: str, function: Callable[..., T], *arguments: Any) -> tuple[str, T]:
        cluster = self._connected()
        task = Task(on_worker.run_job, name=name, cache_policy=NO_CACHE, persist_result=False)
        parameters = {"job": pickle.dumps((function, arguments))}
        with cluster.lend_worker(self._checked) as worker:
            is_checked = worker in self._checked
            self._checked.discard(worker)  # if it dies, another process may take its address
            with _context_for_workers() as server_is_temporary:
                if not is_checked:
                    cluster.check_worker(worker, self._warehouse, server_is_temporary)
                cluster.workers()
                future = cluster.client.submit(
                    task, parameters=parameters, return_type="state", workers=[worker], pure=False
                )
            state = cluster.wait(worker, future)
            self._checked.add(worker)
        return worker, pickle.loads(state.result())


@contextmanager
def _context_for_workers() -> Iterator[bool]:
    """Set the Prefect context that travels with a job. Yield whether the server is a temporary one."""
    run = FlowRunContext.get()
    assert run is not None and run.flow is not None
    temporary = not get_current_settings().api.url
    with ExitStack() as stack:
        if temporary:  # told no address, each worker would start a server of its own
            stack.enter_context(temporary_settings({"PREFECT_API_URL": str(run.client.api_url)}))  # type: ignore[dict-item]
        # The flow's function would be pickled with all that it refers to, and a worker needs only its name.
        stack.enter_context(run.model_copy(update={"flow": Flow(on_worker.greet, name=run.flow.name)}))
        if step := TaskRunContext.get():  # the same goes for the task that publishes, whose arguments hold the state
            stack.enter_context(step.model_copy(update={"parameters": {}}))
        yield temporary
