"""What a query reads: the latest snapshot or a pin, with a warning about whatever is not as expected."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runlake.warehouse import catalog
from runlake.warehouse.catalog import definitions
from runlake.warehouse.snapshot import pins
from runlake.warehouse.snapshot.store import Snapshot, Warehouse


@dataclass
class Source:
    root: Path
    pin: str | None
    warn: Callable[[str], None]

    def warehouse(self) -> Warehouse:
        main = Warehouse(self.root)
        return main if self.pin is None else pins.find(main, self.pin)

    def snapshot(self) -> Snapshot:
        snapshot = self.warehouse().current()
        for sentence in snapshot.recovery:
            self.warn(sentence if self.pin else f"{sentence} The next `runlake ingest` mends this.")
        return snapshot

    def snapshot_for_todays_views(self) -> Snapshot:
        """runlake's own queries are written for today's views, so they cannot use a pin's."""
        snapshot = self.snapshot()
        if self._has_other_views(snapshot):
            version = pins.describe(self.warehouse()).runlake_version or "of an unknown version"
            self.warn(
                f"The views have changed since runlake {version} pinned {self.pin!r}. This uses today's views on the "
                "pinned rows. `runlake sql --snapshot` uses the pinned views."
            )
        return snapshot

    def connect(self) -> catalog.Connection:
        return catalog.connect(self.snapshot_for_todays_views())

    def connect_as_pinned(self) -> catalog.Connection:
        """For the user's own SQL, which gets the same answers from a pin for good."""
        snapshot = self.snapshot()
        views = pins.pinned_views(self.warehouse()) if self._has_other_views(snapshot) else None
        return catalog.connect(snapshot, views)

    def _has_other_views(self, snapshot: Snapshot) -> bool:
        return self.pin is not None and snapshot.pointer.catalog.definitions != definitions.digest()
