"""What runs on a Dask worker. It does not import Prefect, whose telemetry must be turned off first."""

import hashlib
import importlib
import os
import pickle
import platform
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from runlake.core import prefect_setup, storage
from runlake.flows.read.batch import Batch, BatchResult, read_batch
from runlake.transforms.model.files import File, TransientError
from runlake.transforms.readers import is_never_opened, registry, revision
from runlake.warehouse.snapshot import disk


@cache
def software() -> dict[str, str]:
    """Return what must be the same on every machine for the rows to be. A version number alone does not show that."""
    code = hashlib.sha256()
    for package in ("runlake.core", "runlake.flows", "runlake.warehouse", "runlake.sql"):
        folder = Path(importlib.import_module(package).__path__[0])
        for file in sorted([*folder.rglob("*.py"), *folder.rglob("*.sql")]):
            code.update(file.read_bytes())
    code.update(repr([revision(name) for name in registry().readers]).encode())
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "runlake": version("runlake"),
        "the readers": ", ".join(registry().readers),
        "runlake's code": code.hexdigest()[:12],
        "Prefect": version("prefect"),
    }


def greet() -> dict[str, str]:
    """The first call to a scheduler or a worker."""
    prefect_setup.prepare()
    importlib.import_module("prefect_dask")  # it holds up the process for seconds: better now than among jobs
    return software()


def can_write(folder: Path) -> bool:
    try:
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False


def reaches_prefect(settings: dict[str, Any]) -> bool:
    from prefect import get_client
    from prefect.context import SettingsContext
    from prefect.events.worker import EventsWorker

    # A process sends its task runs to the first server that it used, which may have been a temporary one. Prefect
    # starts a new sender once the old is drained, and drains at once only outside an event loop.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(EventsWorker.drain_all, timeout=2).result()
    with SettingsContext(**settings), get_client(sync_client=True) as client:
        return client.api_healthcheck() is None


def run_job(job: bytes) -> bytes:
    """Pickled both ways, or Prefect and Dask would each search every file of a batch for futures."""
    function, arguments = pickle.loads(job)
    return pickle.dumps(function(*arguments))


def read_checked(batch: Batch) -> tuple[BatchResult, list[File]]:
    """Also return the files that are not here as they were listed. They have changed, or this is another disk."""
    files = [file for job in batch.jobs for file in job.claim.files]
    on_disk = [file for file in files if not storage.is_url(file.location)]
    # One object shows whether this is the same store, and a request for each would double their number.
    one_object = [file for file in files if storage.is_url(file.location)][:1]
    unseen = [file for file in on_disk + one_object if not is_as_listed(file)]
    result = read_batch(batch)
    for path in (batch.staging / part.name for part in result.parts):
        if path.exists():  # a segment that still holds is in the previous snapshot
            disk.flush(path)  # see `Runner.is_remote`
    return result, unseen


def is_as_listed(file: File) -> bool:
    try:
        if storage.is_url(file.location):
            return storage.exists(file.location)
        if is_never_opened(file):
            return os.path.exists(file.location)
        with open(file.location, "rb") as stream:  # on a network disk, opening renews what is cached of the file
            status = os.fstat(stream.fileno())
    except OSError:
        return False
    except storage.StoreError as error:
        raise TransientError(str(error)) from None
    return status.st_size == file.size and abs(status.st_mtime - file.modified) < 1
