"""Runs and records for tests that call the history step directly."""

import polars as pl

from runlake.flows.history.carry_over import row_counts
from runlake.flows.history.duplicates import series_digest
from runlake.flows.history.state import ClaimRecord, RunRecord, State, claim_key
from runlake.transforms.model.run import Checkpoint, Run
from runlake.warehouse.schema.tables import RUNS

KEY = claim_key("acme", "/results/a")


def run_of(*fingerprints, rewards=(1,), saves=(), **fields):
    """`saves` are pairs of a step and a time."""
    run = Run("a", marks=list(fingerprints), **fields)
    run.add_episodes(pl.DataFrame({"reward": pl.Series(rewards, dtype=pl.Float64)}))
    run.checkpoints = [Checkpoint(step=step, created_at=time) for step, time in saves]
    return run


def record_of(run, run_id, source_state="present", claim=KEY, modified=0.0, **fields):
    row = {column.name: getattr(run, column.name, None) for column in RUNS.columns}
    row |= {"run_id": run_id, "framework": "acme", "source_state": source_state}
    row["inferred"] = ",".join(sorted(run.inferred)) or None
    counts = row_counts(run) | {"checkpoints": len(run.checkpoints), "configs": len(run.settings)}
    return RunRecord(row, claim, list(run.marks), counts, series_digest(run, modified), parent=run.parent, **fields)


def state_of(*records):
    claims = {record.claim: ClaimRecord(record.claim.partition(" ")[2], "/results", [], "x", "y") for record in records}
    return State(claims, {record.run_id: record for record in records})
