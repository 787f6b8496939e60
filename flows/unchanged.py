"""The ingest that finds nothing new. It compares listings, and loads no reader, no polars and no DuckDB."""

import sys
from contextlib import suppress
from typing import NamedTuple

from runlake.core import plug_ins, storage
from runlake.core.config import Settings
from runlake.flows.caller import IngestResult, Observer
from runlake.flows.crawl import memory
from runlake.flows.crawl.listing import Listing
from runlake.warehouse.checks import record_checks
from runlake.warehouse.snapshot.lock import writing
from runlake.warehouse.snapshot.store import CATALOG, Snapshot, Warehouse
from runlake.warehouse.snapshot.tidy import tidy


class Listed(NamedTuple):
    """A listing that showed a change. The ingest goes on with it, unless another has published meanwhile."""

    snapshot: str
    listing: Listing


def look_first(settings: Settings, observer: Observer) -> IngestResult | Listed | None:
    """Return the ingest's result if nothing has changed. Whatever is amiss is left for the whole ingest to report."""
    warehouse = Warehouse(settings.warehouse)
    if not (warehouse.root / memory.CACHE).exists():
        return None
    with suppress(OSError, storage.StoreError), writing(warehouse, settings.lock_wait_seconds, observer.say):
        snapshot = warehouse.latest()
        known = snapshot and memory.recall(snapshot, memory.setting_of(settings))
        if not (snapshot and known and known.answer and _has_the_same_readers(known)):
            return None
        same = known.same_folders(warehouse.root)
        listing = Listing(dict.fromkeys(known.roots), known.bulk_folders, settings.exclude, same)
        is_due = known.expires_at is not None and known.expires_at <= listing.now
        if is_due or not listing.has_all(settings.sources) or listing.digest != known.listing or _is_damaged(snapshot):
            return Listed(snapshot.id, listing)
        tidy(warehouse, settings.grace_seconds)
        record_checks(warehouse.root, known.reached)
        return IngestResult(None, snapshot.path, **known.answer)
    return None


def _has_the_same_readers(known: memory.Memory) -> bool:
    """Only loading a plug-in tells its version, and whether it loads. Readers that are loaded already are asked too."""
    if not plug_ins.installed() and "runlake.transforms.readers" not in sys.modules:
        return True
    from runlake.transforms.readers import revision_of_registry

    return known.revision == revision_of_registry()


def _is_damaged(snapshot: Snapshot) -> bool:
    """Whether a file is gone, or is not of the size and time with which it was written."""
    try:
        for part in (*snapshot.parts, *snapshot.state_parts):
            status = (snapshot.path / part.path).stat()
            if (status.st_size, status.st_mtime_ns) != (part.size, part.modified_ns):
                return True
    except OSError:
        return True
    return not (snapshot.path / CATALOG).exists()
