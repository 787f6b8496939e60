"""The Python API. Imports wait until they are needed, so that a query loads neither polars nor Prefect."""

import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

    from runlake.core.config import Settings
    from runlake.flows.caller import IngestResult, Observer

Location = str | os.PathLike[str]


def ingest(
    paths: Location | Iterable[Location] = (),
    warehouse: Location | None = None,
    *,
    config: Location | None = None,
    workers: int | None = None,
    prefect: bool = False,
    dask: str | None = None,
    repair: bool = False,
) -> "IngestResult":
    """Read the runs at or below `paths` that are new or have changed, and publish them. See `runlake ingest`.

    A file that cannot be read is listed in the result's `problems`. RunlakeError means that nothing was published.
    """
    from runlake.core.config import load_settings
    from runlake.flows.caller import Observer

    settings = load_settings([paths] if isinstance(paths, str | os.PathLike) else paths, warehouse, config)
    return run_ingest(settings, Observer(), workers, prefect, dask, repair)


def run_ingest(
    settings: "Settings", observer: "Observer", workers: int | None, prefect: bool, dask: str | None, repair: bool
) -> "IngestResult":
    """Run the steps as a Prefect flow if that was asked for or a server is configured, and otherwise directly."""
    from runlake.core import prefect_setup
    from runlake.flows.caller import IngestResult
    from runlake.flows.unchanged import look_first

    if workers is not None and workers < 1:
        raise ValueError("workers must be 1 or more")
    if prefect or dask or prefect_setup.configured_server():
        prefect_setup.prepare()
        from runlake.flows.prefect_flow import run_flow

        return run_flow(settings, observer, workers, dask, repair)
    seen = None if repair else look_first(settings, observer)
    if isinstance(seen, IngestResult):
        return seen
    from runlake.flows.ingest import ingest
    from runlake.flows.read.runner import Runner

    return ingest(settings, Runner(workers), observer, repair, seen)


def connect(
    warehouse: Location | None = None, *, config: Location | None = None, snapshot: str | None = None
) -> "duckdb.DuckDBPyConnection":
    """Return a DuckDB connection to the latest snapshot. It keeps to that one: connect again to see a later.

    With `snapshot`, it is to the pin of that name, and has the views that it was pinned with.
    """
    from runlake.core.config import find_warehouse
    from runlake.warehouse.snapshot.source import Source

    def warn(sentence: str) -> None:
        warnings.warn(sentence, stacklevel=5)

    return Source(find_warehouse(warehouse, config), snapshot, warn).connect_as_pinned()
