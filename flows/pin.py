"""Adding and removing pins, under the writer's lock."""

from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.ingest import Observer, changing
from runlake.warehouse.snapshot import pins
from runlake.warehouse.snapshot.lock import writing
from runlake.warehouse.snapshot.store import Snapshot, Warehouse


def pin(settings: Settings, name: str, observer: Observer) -> Snapshot:
    """An earlier format is upgraded first, so that no pin keeps the secrets which that may hold."""
    warehouse = Warehouse(settings.warehouse)
    warehouse.current()
    pins.check_name(name)
    with changing(warehouse, settings, observer) as recovery:
        pinned = pins.add(warehouse, name)
    for sentence in recovery:
        observer.say(sentence)
    return pinned


def unpin(settings: Settings, name: str, observer: Observer) -> None:
    warehouse = Warehouse(settings.warehouse)
    pins.find(warehouse, name)
    try:
        with writing(warehouse, settings.lock_wait_seconds, observer.say):
            pins.remove(warehouse, name)
    except OSError as error:
        raise RunlakeError(f"The pin was not removed: {error}") from error
