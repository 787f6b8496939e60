"""The last step of any change to a warehouse: bring the parts in line with the state, audit them, and commit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from runlake.core.errors import RunlakeError
from runlake.flows.history.state import FILE_NAME, State
from runlake.flows.publish.compaction import Candidate, rewrite, select_rewrites
from runlake.flows.read.parts import write_frames
from runlake.flows.read.runner import Runner
from runlake.transforms import frames
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import Extras, Part, Snapshot

WHOLE = ("runs", "problems", "ingests")
"""The tables that are written anew, as one file, in every snapshot."""


@dataclass
class Change:
    """The next snapshot has the `new` parts, and the `stored` ones less the rows of the `replaced` runs."""

    stored: Sequence[Part]
    new: Sequence[Part]
    replaced: Collection[str]
    extras: Extras
    receipt: dict[str, Any] | None = None
    """The new row of `ingests`."""


def publish(draft: Draft, state: State, change: Change, runner: Runner) -> Snapshot:
    parts = [part for table in TABLES if table not in WHOLE for part in _compacted(draft, table, change, runner)]
    records = sorted(state.runs.values(), key=lambda run: (run.row["source"], run.row["path"], run.run_id))
    problems = [*(problem for record in records for problem in record.problems), *state.problems]
    for table, frame in (
        ("runs", frames.from_records("runs", [record.row for record in records])),
        ("problems", frames.from_records("problems", problems)),
        ("ingests", _receipts(draft, state, change)),
    ):
        parts.append(write_frames(draft.staging, table, [frame], []))

    parts = draft.gather(sorted(parts, key=lambda part: part.table))
    audited = {part.name for part in change.stored}
    if findings := runner.call(integrity.audit, draft.path, [part for part in parts if part.name not in audited]):
        raise RunlakeError(f"The new rows failed an audit, so nothing was published: {'; '.join(findings)}")
    return draft.publish(parts, change.extras, {FILE_NAME: state.to_bytes()})


def _compacted(draft: Draft, table: str, change: Change, runner: Runner) -> list[Part]:
    """Return a table's parts. A table with no rows has an empty one, which gives it its columns."""
    stored = [part for part in change.stored if part.table == table]
    candidates = [
        Candidate(part, draft.source_of(part), [run for run in part.runs if run in change.replaced]) for part in stored
    ]
    candidates += [Candidate(part, draft.source_of(part), []) for part in change.new if part.table == table]
    kept, groups = select_rewrites(candidates)
    parts = kept + [runner.call(rewrite, table, group, draft.staging) for group in groups]
    return parts or [part for part in stored if not part.rows] or [write_frames(draft.staging, table, [], [])]


def _receipts(draft: Draft, state: State, change: Change) -> pl.DataFrame:
    stored = [pl.read_parquet(draft.source_of(part), glob=False) for part in change.stored if part.table == "ingests"]
    added: list[dict[str, Any]] = []
    if state.rebuilt or not stored:  # damaged receipts are gone for good, but the ids that runs refer to must stay
        known = {ingest_id for frame in stored for ingest_id in frame["ingest_id"]} | {draft.id}
        lost = {record.row["ingest_id"] for record in state.runs.values()} - known
        added = [{"ingest_id": ingest_id} for ingest_id in sorted(lost)]
    if change.receipt:
        added.append(change.receipt)
    return pl.concat([*stored, frames.from_records("ingests", added)], rechunk=True)
