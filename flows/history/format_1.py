"""Reading the state of format 1, which is one compressed JSON document."""

import json
import zlib
from collections.abc import Collection
from typing import Any

import polars as pl

from runlake.core.errors import RunlakeError
from runlake.flows.history.likeness import saves
from runlake.flows.history.records import (
    COUNTED_TABLES,
    ClaimRecord,
    KnownFile,
    ProblemRow,
    RunRecord,
    SeriesDigest,
    storable,
)
from runlake.flows.history.state import State
from runlake.transforms import frames
from runlake.transforms.model.files import File
from runlake.transforms.model.secrets import mask
from runlake.transforms.readers import is_never_opened
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.store import FORMAT_1_STATE, Snapshot


def load_state(snapshot: Snapshot, damaged: Collection[str]) -> State:
    """Return all of it as records. `damaged` are the paths of the parts that must not be read."""
    state, path = State(), snapshot.path / FORMAT_1_STATE
    if disk.fault(path, snapshot.checksums[FORMAT_1_STATE]):
        if any(part.table == "runs" and part.path in damaged for part in snapshot.parts):
            raise RunlakeError(f"Both lists of the runs are damaged in {snapshot.path}. Restore it from a backup.")
        state.stand_in(_table(snapshot, "runs", damaged))
    else:
        stored = json.loads(zlib.decompress(path.read_bytes()))
        state.claims = {key: _claim(key, claim) for key, claim in stored["claims"].items()}
        state.runs = {run_id: _run(run) for run_id, run in stored["runs"].items()}
        state.problems = [_problem(row) for row in stored["problems"]]
    for record in state.runs.values():
        for facts in (record.row, record.as_read):
            if facts.get("environment"):
                facts["environment"] = mask(facts["environment"])
    checkpoints = frames.with_epoch_seconds(_table(snapshot, "checkpoints", damaged))
    for (run_id,), rows in checkpoints.group_by("run_id"):
        state.runs[run_id].saves = saves(rows.select("step", "created_at").iter_rows())
    return state


def _table(snapshot: Snapshot, table: str, damaged: Collection[str]) -> pl.DataFrame:
    files = [snapshot.path / part.path for part in snapshot.parts if part.table == table and part.path not in damaged]
    pieces = [pl.read_parquet(file, glob=False, hive_partitioning=False) for file in files]
    return pl.concat([frames.empty(table), *pieces], how="diagonal")


def _claim(key: str, stored: dict[str, Any]) -> ClaimRecord:
    """With no `reading_digest`, it is read again."""
    location = stored["location"]
    paths = [location + name[1:] if name.startswith("~") else name for name in stored["files"]]
    files = [KnownFile(path, was_opened=_may_hold_rows(path)) for path in paths]
    return ClaimRecord(key.removesuffix(f" {location}"), location, stored["source"], files, stored["files_digest"])


def _may_hold_rows(location: str) -> bool:
    name = location.rpartition("/")[2]
    return name.lower().endswith((".npy", ".npz", ".zip")) or not is_never_opened(File(location, name, 0, 0, ""))


def _run(stored: dict[str, Any]) -> RunRecord:
    return RunRecord(
        row=dict.fromkeys(frames.empty("runs").columns) | stored["row"],
        claim=stored["claim"],
        fingerprints=stored["marks"],
        counts={table: stored["counts"].get(table, 0) for table in COUNTED_TABLES},
        digest=stored["likeness"] and SeriesDigest(*stored["likeness"]),
        rule_count=stored["rule_count"],
        parent=stored["parent"],
        as_read=stored["as_read"],
        has_kept_rows=stored["patched"],
        problems=[_problem(row) for row in stored["problems"]],
    )


def _problem(row: ProblemRow) -> ProblemRow:
    message = storable(mask(row["message"]))
    return row | {"source": storable(row["source"]), "path": storable(row["path"]), "message": message}
