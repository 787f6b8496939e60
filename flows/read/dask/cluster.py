"""The connection to a Dask scheduler: which of its workers are free, and whether they are fit for a job."""

import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from cachetools import TTLCache, cached
from prefect.context import SettingsContext
from prefect.settings import get_current_settings

from runlake.core.errors import RunlakeError
from runlake.core.prefect_setup import without_passwords
from runlake.flows.read.dask import worker as on_worker
from runlake.flows.read.pool import WorkerDiedError

try:
    from distributed import KilledWorker
    from distributed.comm.addressing import get_address_host_port
    from prefect_dask.client import PrefectDaskClient
except ImportError:
    raise RunlakeError('--dask needs the dask extra. In runlake\'s folder, run: pip install ".[dask]"') from None

T = TypeVar("T")

CONNECT_SECONDS = 30
NEXT_WORKER_SECONDS = 60
"""How long a cluster whose workers have all died or paused has to come up with one that runs."""
_INSTALL = "Install the same runlake, with its dask extra, on the scheduler and every worker, and restart them."


class WorkerPausedError(Exception):
    """A job was taken back before it began, since its worker is short of memory."""


class DaskCluster:
    def __init__(self, address: str) -> None:
        self.name = f"The Dask scheduler at {without_passwords(address)}"
        self._changed = threading.Condition()
        self._busy: set[str] = set()
        self._closed = False
        self._paused = cached(TTLCache(1, ttl=1), lock=threading.Lock())(self._ask_for_paused)  # a long answer
        try:
            place = get_address_host_port(address)
            socket.create_connection(place, 5).close()  # Dask would try a closed port until its time is up
            connect: Any = PrefectDaskClient
            self.client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (ValueError, TypeError, NotImplementedError):
            raise RunlakeError("--dask takes a scheduler's address, such as tcp://HOST:8786.") from None
        except (OSError, RuntimeError) as error:
            raise RunlakeError(f"{self.name} cannot be reached: {error}") from None

    def check_scheduler(self) -> None:
        """The scheduler unpickles each job, and so imports runlake and Prefect too."""
        _check_software(self.name, lambda: self.client.run_on_scheduler(on_worker.greet))

    def check_worker(self, worker: str, warehouse: Path, server_is_temporary: bool) -> None:
        def ask(function: Callable[..., T], *arguments: Any) -> T:
            try:
                answers: dict[str, T] = self.client.run(function, *arguments, workers=[worker])
                return answers[worker]
            except (OSError, KeyError, CancelledError) as error:
                self.workers()
                raise WorkerDiedError(f"the Dask worker at {worker} does not answer") from error

        who = f"The Dask worker at {worker}"
        _check_software(who, lambda: ask(on_worker.greet))
        # The newest snapshot is the draft, whose random name no other disk has.
        if not ask(on_worker.can_write, max((warehouse / "snapshots").glob("[0-9]*"))):
            raise RunlakeError(
                f"{who} cannot write to {warehouse}. Every worker needs the warehouse at this path, on a shared disk. "
                "Nothing was published."
            )
        settings = SettingsContext.get()
        assert settings is not None
        if not ask(on_worker.reaches_prefect, settings.serialize()):
            server = "the temporary Prefect server, which serves this machine only"
            if not server_is_temporary:
                server = f"the Prefect server at {without_passwords(str(get_current_settings().api.url))}"
            raise RunlakeError(f"{who} cannot reach {server}. Set PREFECT_API_URL to one that all workers can reach.")

    def workers(self, patience: float = 0) -> list[str]:
        """Return the workers' addresses, or raise if the scheduler is gone. With `patience`, wait that long for one."""
        deadline = time.monotonic() + patience
        while True:
            with self._asking_scheduler():
                workers = list(self.client.nthreads())
            if workers or not patience:
                return workers
            if time.monotonic() > deadline:
                raise RunlakeError(f"{self.name} has no workers. Start some with: dask worker ADDRESS")
            time.sleep(0.2)

    def _ask_for_paused(self) -> set[str]:
        """Dask lists a worker that is short of memory, or is retiring, and starts no job on it."""
        with self._asking_scheduler():
            workers = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
        return {address for address, worker in workers.items() if worker["status"] != "running"}

    @contextmanager
    def _asking_scheduler(self) -> Iterator[None]:
        try:
            if self._closed or self.client.status != "running":
                raise ConnectionError
            yield
        except (OSError, RuntimeError, AttributeError, CancelledError):
            raise RunlakeError(f"{self.name} has stopped answering. Nothing was published.") from None

    @contextmanager
    def lend_worker(self, preferred: Collection[str]) -> Iterator[str]:
        """Lend a worker that is not paused, and has no other job of ours."""
        with self._changed:
            last_at_work = time.monotonic()
            while not (idle := set(self.workers(NEXT_WORKER_SECONDS)) - self._paused() - self._busy):
                if self._busy:  # the end of that job may free the memory
                    last_at_work = time.monotonic()
                elif time.monotonic() - last_at_work > NEXT_WORKER_SECONDS:
                    raise RunlakeError(
                        f"{self.name} has had only paused workers for {NEXT_WORKER_SECONDS} s. Dask pauses those that "
                        "are short of memory: restart them, or raise their --memory-limit. Nothing was published."
                    )
                self._changed.wait(1)
            worker = min(idle.intersection(preferred) or idle)
            self._busy.add(worker)
        try:
            yield worker
        finally:
            with self._changed:
                self._busy.discard(worker)
                self._changed.notify()

    def wait(self, worker: str, future: Any) -> Any:
        """Return the result of a job that is tied to this worker."""
        try:
            while True:
                try:
                    return future.result(timeout=CONNECT_SECONDS if future.done() else 1)
                except TimeoutError:
                    if worker not in self.workers():  # the job would wait for it for ever
                        break
                    # A pause stops no job that has begun, and that job is often its cause.
                    if worker in self._paused() and not self._has_begun(future):
                        raise WorkerPausedError from None
        except (KilledWorker, CancelledError, OSError):
            self.workers()
        finally:
            future.release()
        raise WorkerDiedError(f"the Dask worker at {worker} died")

    def _has_begun(self, future: Any) -> bool:
        with suppress(KeyError):  # the scheduler has not heard of the job yet
            if self.client.call_stack(keys=[future.key]):
                return True
        return bool(future.done())

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            self.client.close(timeout=5)


def _check_software(who: str, greet: Callable[[], dict[str, str]]) -> None:
    try:
        theirs = greet()
    except (RunlakeError, WorkerDiedError):
        raise
    except Exception as error:
        raise RunlakeError(f"{who} cannot run runlake: {type(error).__name__}: {error}. {_INSTALL}") from None
    for name, ours in on_worker.software().items():
        if theirs.get(name) != ours:
            raise RunlakeError(f"{who} differs in {name}: {theirs.get(name)} there, {ours} here. {_INSTALL}")
