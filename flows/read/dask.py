"""Running an ingest's batches on a Dask cluster, as Prefect tasks. `prefect_setup.prepare` comes before this import.

Each job is tied to one worker, which has one job at a time. So every worker is checked before its first job, also
one that joins later, and a death is known to belong to one batch, which `Runner` then halves.
"""

import pickle
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from prefect import Flow, Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext, SettingsContext
from prefect.settings import get_current_settings, temporary_settings

from runlake.core.errors import RunlakeError
from runlake.core.prefect_setup import without_passwords
from runlake.flows.read import dask_worker as cluster_worker
from runlake.flows.read.batch import Batch, BatchResult
from runlake.flows.read.pool import Runner, WorkerDiedError

try:
    from distributed import KilledWorker
    from distributed.comm.addressing import get_address_host_port
    from prefect_dask.client import PrefectDaskClient
except ImportError:
    raise RunlakeError('--dask needs the dask extra. In runlake\'s folder, run: pip install ".[dask]"') from None

T = TypeVar("T")

CONNECT_SECONDS = 30
FIRST_WORKER_SECONDS = 5
NEXT_WORKER_SECONDS = 60
"""How long a cluster whose workers have all died has to start another."""

_INSTALL = "Install the same runlake, with its dask extra, on the scheduler and every worker, and restart them."


def check(address: str) -> None:
    """Raise what an ingest would if the cluster is not there."""
    with closing(ClusterRunner(address, Path())) as runner:
        runner.connect()


class ClusterRunner(Runner):
    """Needs a flow run. `workers` is the most to use at once."""

    def __init__(self, address: str, warehouse: Path, workers: int | None = None) -> None:
        super().__init__(workers)
        self._address = address
        self._scheduler = f"The Dask scheduler at {without_passwords(address)}"
        self._warehouse = warehouse
        self._client: Any = None
        self._changed = threading.Condition()
        self._busy: set[str] = set()
        self._checked: set[str] = set()
        self._closed = False

    def connect(self) -> int:
        """Return the number of workers."""
        if self._client is None:
            try:
                place = get_address_host_port(self._address)
                socket.create_connection(place, 5).close()  # Dask would try a closed port until its time is up
                connect: Any = PrefectDaskClient
                self._client = connect(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (ValueError, TypeError, NotImplementedError):
                raise RunlakeError("--dask takes a scheduler's address, such as tcp://HOST:8786.") from None
            except (OSError, RuntimeError) as error:
                raise RunlakeError(f"{self._scheduler} cannot be reached: {error}") from None
            # The scheduler unpickles each job, and so imports runlake and Prefect too.
            self._compare(self._scheduler, lambda: self._client.run_on_scheduler(cluster_worker.greet))
        return len(self._members(FIRST_WORKER_SECONDS))

    def choose_workers(self, cost: int, claims: int) -> int:
        count = self.connect()
        return max(1, min(count, self._asked or count, claims))

    def execute(self, batch: Batch) -> BatchResult:
        with self._worker() as worker:
            result, unseen = self._run(worker, "read-batch", cluster_worker.read_checked, batch)
        changed = set(cluster_worker.not_as_listed(unseen))
        if file := next((file for file in unseen if file not in changed), None):
            raise RunlakeError(
                f"The Dask worker at {worker} does not see {file.location} as this machine does. Every worker needs "
                "the sources at the same path on a shared disk, or in the same object store. Nothing was published."
            )
        return result

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        with suppress(WorkerDiedError), self._worker() as worker:
            return self._run(worker, function.__name__, function, *arguments)
        with self._worker() as worker:
            return self._run(worker, function.__name__, function, *arguments)

    def close(self) -> None:
        self._closed = True
        if self._client is not None:
            with suppress(OSError):
                self._client.close(timeout=5)

    def _members(self, patience: float = 0) -> list[str]:
        """Return the workers' addresses. With `patience`, wait that many seconds for there to be one."""
        deadline = time.monotonic() + patience
        while True:
            try:
                if self._closed or self._client.status != "running":
                    raise ConnectionError
                members = list(self._client.nthreads())
            except (OSError, RuntimeError, AttributeError, CancelledError):
                raise RunlakeError(f"{self._scheduler} has stopped answering. Nothing was published.") from None
            if members or not patience:
                return members
            if time.monotonic() > deadline:
                raise RunlakeError(f"{self._scheduler} has no workers. Start some with: dask worker ADDRESS")
            time.sleep(0.2)

    @contextmanager
    def _worker(self) -> Iterator[str]:
        """Lend a worker that has no other job of ours."""
        if self._client is None:
            self.connect()
        with self._changed:
            while not (idle := set(self._members(NEXT_WORKER_SECONDS)) - self._busy):
                self._changed.wait(1)
            worker = min(idle & self._checked or idle)
            self._busy.add(worker)
        try:
            yield worker
        except WorkerDiedError:
            self._checked.discard(worker)  # another process may take its address
            raise
        finally:
            with self._changed:
                self._busy.discard(worker)
                self._changed.notify()

    def _run(self, worker: str, name: str, function: Callable[..., T], *arguments: Any) -> T:
        task = Task(cluster_worker.run_job, name=name, cache_policy=NO_CACHE, persist_result=False)
        with _context_for_workers() as temporary:
            if worker not in self._checked:
                self._admit(worker, temporary)
                self._checked.add(worker)
            self._members()
            parameters = {"job": pickle.dumps((function, arguments))}
            future = self._client.submit(task, parameters=parameters, return_type="state", workers=[worker], pure=False)
        result: T = pickle.loads(self._wait(worker, future).result())
        return result

    def _wait(self, worker: str, future: Any) -> Any:
        try:
            while True:
                try:
                    return future.result(timeout=CONNECT_SECONDS if future.done() else 1)
                except TimeoutError:
                    if worker not in self._members():  # the job would wait for it for ever
                        break
        except (KilledWorker, CancelledError, OSError):
            self._members()
        finally:
            future.release()
        raise WorkerDiedError(f"the Dask worker at {worker} died")

    def _admit(self, worker: str, temporary: bool) -> None:
        def ask(function: Callable[..., T], *arguments: Any) -> T:
            try:
                answers: dict[str, T] = self._client.run(function, *arguments, workers=[worker])
                return answers[worker]
            except (OSError, KeyError, CancelledError) as error:
                self._members()
                raise WorkerDiedError(f"the Dask worker at {worker} does not answer") from error

        who = f"The Dask worker at {worker}"
        self._compare(who, lambda: ask(cluster_worker.greet))
        # The newest snapshot is the draft, whose random name no other disk has.
        if not ask(cluster_worker.can_write, max((self._warehouse / "snapshots").glob("[0-9]*"))):
            raise RunlakeError(
                f"{who} cannot write to {self._warehouse}. Every worker needs the warehouse at this path, on a shared "
                "disk. Nothing was published."
            )
        settings = SettingsContext.get()
        assert settings is not None
        if not ask(cluster_worker.reaches_prefect, settings.serialize()):
            server = "the temporary Prefect server, which serves this machine only"
            if not temporary:
                server = f"the Prefect server at {without_passwords(str(get_current_settings().api.url))}"
            raise RunlakeError(f"{who} cannot reach {server}. Set PREFECT_API_URL to one that all workers can reach.")

    def _compare(self, who: str, greet: Callable[[], dict[str, str]]) -> None:
        try:
            theirs = greet()
        except (RunlakeError, WorkerDiedError):
            raise
        except Exception as error:
            raise RunlakeError(f"{who} cannot run runlake: {type(error).__name__}: {error}. {_INSTALL}") from None
        for name, ours in cluster_worker.software().items():
            if theirs.get(name) != ours:
                raise RunlakeError(f"{who} differs in {name}: {theirs.get(name)} there, {ours} here. {_INSTALL}")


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
        stack.enter_context(run.model_copy(update={"flow": Flow(cluster_worker.greet, name=run.flow.name)}))
        yield temporary
