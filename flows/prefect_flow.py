"""The ingest as a Prefect flow, with tasks to crawl, read and publish.

`prefect_setup.prepare` comes before this import.
"""

import re
from collections.abc import Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx
from prefect import flow, get_run_logger
from prefect.settings import get_current_settings, temporary_settings

from runlake.core.config import Settings, load_settings
from runlake.core.errors import RunlakeError
from runlake.core.prefect_setup import without_passwords
from runlake.flows.crawl.sources import check_before_starting
from runlake.flows.ingest import IngestResult, Observer, ingest
from runlake.flows.read.tasks import TaskRunner
from runlake.flows.schedule import announce
from runlake.flows.schedule.deployment import abridged
from runlake.flows.schedule.outputs import refresh
from runlake.warehouse.snapshot.store import Warehouse


class _Logging(Observer):
    def say(self, message: str) -> None:
        get_run_logger().info("%s", message)


@dataclass
class Caller:
    """Whoever runs the flow in this process. It learns what was published even if the flow fails afterwards."""

    observer: Observer = field(default_factory=_Logging)
    sources: Sequence[str] | None = None
    """They take the place of the flow's parameter, since Prefect refuses more than 512 KiB of parameters."""
    result: IngestResult | None = None
    refreshed: list[str] = field(default_factory=list)


caller: ContextVar[Caller | None] = ContextVar("caller", default=None)


@flow(name="runlake-ingest", persist_result=False)
def ingest_flow(
    sources: list[str] | None = None,
    warehouse: str | None = None,
    config: str | None = None,
    workers: int | None = None,
    dask: str | None = None,
    repair: bool = False,
    export: str | None = None,
    report: str | None = None,
) -> IngestResult:
    """Read new and changed runs into a runlake warehouse, and bring its export and its report up to date."""
    call = caller.get() or Caller()
    settings = load_settings(call.sources or sources or (), warehouse, config)
    runner = _dask_runner(dask, settings, workers) if dask else TaskRunner(workers)
    with announce.replaced_snapshot(settings) as before:
        call.result = ingest(settings, runner, call.observer, repair)
        try:
            announce.announce(settings, call.result, before)
        finally:
            call.refreshed = refresh(Warehouse(settings.warehouse), export, report)
    return call.result


def run_flow(
    settings: Settings, observer: Observer, workers: int | None, dask: str | None, repair: bool
) -> IngestResult:
    """Run the flow here and now, on the configured server or else on a temporary one."""
    if not get_current_settings().api.url:  # nobody would see a failed run, so do not start a server for one
        check_before_starting(settings)
        if dask:
            with closing(_dask_runner(dask, settings, workers)) as runner:
                runner.choose_workers(0, 1)  # raises if the cluster is not there
    call = Caller(observer, settings.sources)
    token = caller.set(call)
    config = settings.file.as_posix() if settings.file else None
    url = get_current_settings().api.url or None  # Prefect would send its events to an empty address
    server: dict[Any, Any] = {"PREFECT_SERVER_EPHEMERAL_ENABLED": True, "PREFECT_API_URL": url}
    try:
        with temporary_settings(server):
            return ingest_flow(abridged(settings.sources), str(settings.warehouse), config, workers, dask, repair)
    except (httpx.HTTPError, RuntimeError) as error:
        if not (fault := server_fault(error)):
            raise
        if call.result is None:
            raise RunlakeError(f"{fault} Check it, or set PREFECT_API_URL to nothing to do without it.") from error
        call.result.notes.append(f"{fault} The ingest is complete, but Prefect's record of it is not.")
        return call.result
    finally:
        caller.reset(token)


def _dask_runner(address: str, settings: Settings, workers: int | None) -> TaskRunner:
    from runlake.flows.read.dask.runner import DaskRunner  # here, since Dask is an extra

    return DaskRunner(address, settings.warehouse, workers)


def server_fault(error: BaseException) -> str | None:
    """Say in a sentence what is wrong with the server, if that is what the error comes from."""
    url = get_current_settings().api.url
    server = f"The Prefect server at {without_passwords(url)}" if url else "The temporary Prefect server"
    cause = error.__cause__ if isinstance(error, RuntimeError) else error
    if isinstance(cause, httpx.HTTPStatusError):
        return f"{server} answers {cause.response.status_code} {cause.response.reason_phrase}."
    if isinstance(cause, httpx.HTTPError) or re.search("Failed to reach API|ephemeral Prefect API", str(error)):
        return f"{server} does not answer."
    if "incompatible versions" in str(error):
        return f"{server} has a version that this Prefect cannot use."
    return None
