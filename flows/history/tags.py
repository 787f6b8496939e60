"""The labels that the user gave with `runlake tag`. No source has them, so they are stored twice and never dropped.

A tag belongs to one run id. `sql/staging/reaching_tags.sql` shows it on the run that counts, too. When an id leaves
the warehouse, its tags go to the run that takes its place. If there is none, they wait for the id to come back.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from runlake.core.errors import RunlakeError
from runlake.flows.history.records import RunRecord
from runlake.flows.history.state import State
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.parquet import write_state_part
from runlake.warehouse.snapshot.store import RUN_TAGS, STATE_RUN_TAGS, Part, Snapshot, Warehouse, number_of

TABLES = (RUN_TAGS, STATE_RUN_TAGS)
KEY = ["run_id", "key"]
SCHEMA = pl.Schema(
    {
        **dict.fromkeys((*KEY, "value"), pl.String()),
        "tagged_at": pl.Datetime("us", "UTC"),
        **dict.fromkeys(("name", "path"), pl.String()),
    }
)


@dataclass
class UserTags:
    rows: pl.DataFrame = field(default_factory=SCHEMA.to_frame)
    stored: list[Part] = field(default_factory=list)
    """The two parts that hold just these rows, if there are such."""
    notes: list[str] = field(default_factory=list)
    """What the user must know of a recovery."""

    def replace(self, rows: pl.DataFrame) -> None:
        self.rows, self.stored = rows, []

    def parts(self, staging: Path) -> list[Part]:
        if self.stored or self.rows.is_empty():
            return self.stored
        return [write_state_part(staging, table, self.rows.sort(KEY).to_arrow()) for table in TABLES]

    def hand_over(self, state: State, successors: Mapping[str, Sequence[str]]) -> list[str]:
        """Move the tags of the runs that have left a saved state. Return what to say of those that no run takes."""
        if self.rows.is_empty():
            return []
        former = state.scan_former_runs().select("run_id", "duplicate_of", "part_of").collect()
        now = state.scan_changed_runs().select("run_id", "name", "path").collect()
        left = {*former["run_id"], *successors}.difference(now["run_id"])
        leaving = self.rows.filter(pl.col("run_id").is_in(list(left)))
        if leaving.is_empty():
            return []
        copies = former.join(now, on="run_id", how="semi").select(run_id="duplicate_of", heir="run_id")
        heirs = pl.concat(
            [
                pl.DataFrame(
                    [(old, new) for old in leaving["run_id"].unique() for new in successors.get(old, ())],
                    copies.schema,
                    orient="row",
                ),
                former.select("run_id", heir=pl.coalesce("duplicate_of", "part_of")),
                copies,
            ]
        ).filter(~pl.col("heir").is_in(list(left)))
        offers = leaving.join(heirs, on="run_id").rename({"run_id": "giver", "heir": "run_id"})
        new = offers.join(self.rows, on=KEY, how="anti").sort("tagged_at", "giver").unique(KEY, keep="last")
        described = (
            state.scan_runs().select("run_id", "name", "path").filter(pl.col("run_id").is_in(new["run_id"].implode()))
        )
        rows = pl.concat(
            [self.rows, new.drop("name", "path").join(described.collect(), on="run_id").select(SCHEMA.names())]
        )
        taken = offers.join(rows, on=[*KEY, "value"], how="semi").select("key", run_id="giver")
        self.replace(rows.join(taken, on=KEY, how="anti"))
        names = leaving.join(taken, on=KEY, how="anti")["name"].drop_nulls().unique().sort()
        if names.is_empty():
            return []
        return [f"Kept the tags of runs that have left: {', '.join(names[:10])}. `runlake tag` lists them."]


def successors(removed: Iterable[RunRecord], runs: Sequence[RunRecord]) -> dict[str, list[str]]:
    """Return which of a claim's runs take the place of those whose ids have left it, where that is beyond doubt."""
    found = {}
    for old in removed:
        possible = [run for run in runs if old.behavior in (None, run.behavior)]
        same_start = [run for run in possible if not set(old.fingerprints).isdisjoint(run.fingerprints)]
        same_name = [run for run in same_start or possible if run.row["name"] == old.row["name"]]
        heirs = same_name or same_start or possible
        if len({run.behavior for run in heirs}) == len(heirs):  # one run, or the behaviors of one training
            found[old.run_id] = [run.run_id for run in heirs]
    return found


def open_tags(snapshot: Snapshot | None, repair: bool = False) -> UserTags:
    """Read a snapshot's tags from a sound copy. With none, only a repair goes on, from an earlier snapshot's."""
    if snapshot is None:
        return UserTags()
    warehouse = Warehouse(snapshot.root)
    others = [folder for folder in warehouse.folders() if folder != snapshot.path and not warehouse.is_draft(folder)]
    # A recovery has passed over any later snapshot, but its tags are the latest.
    if later := _first_readable(folder for folder in others if number_of(folder.name) > number_of(snapshot.id)):
        return later
    parts = [part for part in (*snapshot.parts, *snapshot.state_parts) if part.table in TABLES]
    sound = [part for part in parts if not disk.fault(snapshot.path / part.path, part.checksum)]
    if sound:
        rows = pl.read_parquet(snapshot.path / sound[0].path, glob=False)
        return UserTags(rows, sound if len(sound) == len(TABLES) else [])
    if not parts:
        return UserTags()
    fault = f"Both copies of your tags are damaged: {' and '.join(str(snapshot.path / part.path) for part in parts)}."
    if not repair:
        raise RunlakeError(f"{fault} Restore one from a backup, or give them up with `runlake ingest --repair`.")
    tags = _first_readable(others) or UserTags(notes=["No earlier snapshot has any, so they are lost."])
    tags.notes.insert(0, fault)
    return tags


def _first_readable(folders: Iterable[Path]) -> UserTags | None:
    for folder in folders:
        for file in (file for table in TABLES for file in folder.glob(f"{table}/*.parquet")):
            with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
                rows = pl.read_parquet(file, glob=False).select(SCHEMA.names())
                return UserTags(rows, notes=[f"Your tags were taken from snapshot {folder.name}."])
    return None
