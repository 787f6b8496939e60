"""What the scheduler and each worker must show before they get a job."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, TypeVar

from prefect.context import SettingsContext
from prefect.settings import get_current_settings

from runlake.core.errors import RunlakeError
from runlake.core.prefect_setup import without_passwords
from runlake.flows.read.dask import worker as on_worker
from runlake.flows.read.dask.cluster import DaskCluster
from runlake.flows.read.pool import WorkerDiedError

T = TypeVar("T")

_INSTALL = "Install the same runlake, with its dask extra, on the scheduler and every worker, and restart them."


def check_scheduler(cluster: DaskCluster) -> None:
    """The scheduler unpickles each job, and so imports runlake and Prefect too."""
    _check_software(cluster.name, lambda: cluster.client.run_on_scheduler(on_worker.greet))


def check_worker(cluster: DaskCluster, worker: str, warehouse: Path, server_is_temporary: bool) -> None:
    def ask(function: Callable[..., T], *arguments: Any) -> T:
        try:
            answers: dict[str, T] = cluster.client.run(function, *arguments, workers=[worker])
            return answers[worker]
        except (OSError, KeyError, CancelledError) as error:
            cluster.workers()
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
