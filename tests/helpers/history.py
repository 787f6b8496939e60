"""Runs and records for tests that call the history step directly."""

import tempfile
from pathlib import Path

import polars as pl

from runlake.flows.history.carry_over import Kept, row_counts
from runlake.flows.history.continuity import saves_of
from runlake.flows.history.likeness import series_digest
from runlake.flows.history.losses import FileChanges
from runlake.flows.history.records import ClaimRecord, KnownFile, RunRecord, claim_key
from runlake.flows.history.state import State
from runlake.flows.history.stored import StoredRows
from runlake.flows.read.parts import NewParts
from runlake.transforms.frames import uniform_episodes
from runlake.transforms.model.run import Checkpoint, Run
from runlake.warehouse.schema.tables import RUNS

KEY = claim_key("acme", "/results/a")
LOG = KnownFile("/results/a/log")
_scratch = tempfile.TemporaryDirectory()


def run_of(*fingerprints, rewards=(1,), saves=(), **fields):
    """`saves` are pairs of a step and a time."""
    run = Run("a", marks=list(fingerprints), **fields)
    run.add_episodes(pl.DataFrame({"reward": pl.Series(rewards, dtype=pl.Float64)}))
    run.checkpoints = [Checkpoint(step=step, created_at=time) for step, time in saves]
    return run


def record_of(run, run_id, source_state="present", claim=KEY, modified=0.0, **fields):
    """The record keeps its run, for `rows_of`."""
    row = {column.name: getattr(run, column.name, None) for column in RUNS.columns}
    row |= {"run_id": run_id, "framework": "acme", "source_state": source_state}
    row["inferred"] = ",".join(sorted(run.inferred)) or None
    counts = row_counts(run) | {"checkpoints": len(run.checkpoints)}
    digest = series_digest(run, modified)
    record = RunRecord(row, claim, list(run.marks), counts, digest, saves_of(run), parent=run.parent, **fields)
    record.run = run
    return record


def rows_of(*records):
    """Write the records' runs as real Parquet parts."""
    folder = Path(_scratch.name)
    parts = NewParts(folder, StoredRows([], None))
    for record in records:
        record.run.episodes = uniform_episodes(record.run)
        parts.add(record.run_id, record.run, [], Kept())
    return StoredRows(parts.write(), lambda part: folder / part.name)


def claim_of(key):
    return ClaimRecord("acme", key.partition(" ")[2], "/results", [LOG], "x", "y")


def changes_of(key=KEY, departed=(), untouched=False, only_departures=False, new_readers=False):
    return FileChanges(claim_of(key), list(departed), untouched, only_departures, new_readers)


def state_of(*records):
    state = State()
    state.claims = {record.claim: claim_of(record.claim) for record in records}
    state.runs = {record.run_id: record for record in records}
    return state
