"""The last steps of any change to a warehouse: bring the parts in line with the state, audit, and commit."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.history import duplicates as twins
from runlake.flows.history import state as states
from runlake.flows.history.state import ProblemRow, State
from runlake.flows.publish.compaction import Rewrite, rewrite, select_rewrites, write_frames
from runlake.flows.read.pool import Runner
from runlake.transforms import frames
from runlake.warehouse.catalog import user_views
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import Extras, Part, Snapshot

WHOLE = ("runs", "problems", "ingests")
"""The tables that are written anew, as one file, in every snapshot."""


def extras_digest(settings: Settings) -> str:
    """Return text that changes with the user's views and reference scores."""
    files = sorted(settings.views.glob("*.[sS][qQ][lL]")) if settings.views else []
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    return hashlib.sha256(ascii((settings.views, stamps, settings.reference_scores)).encode()).hexdigest()[:16]


def load_extras(settings: Settings) -> tuple[Extras, list[ProblemRow]]:
    views, faults = user_views.load(settings.views) if settings.views else ({}, {})
    source = Path(settings.views or "").as_posix()
    row = {"source": source, "run_id": None, "line": None, "severity": "warning", "code": "user_view"}
    return Extras(views, settings.reference_scores), [row | {"path": k, "message": v} for k, v in faults.items()]


def publish(
    draft: Draft,
    state: State,
    sound: Sequence[Part],
    new: Sequence[Part],
    stale: Collection[str],
    extras: Extras,
    receipt: dict[str, Any] | None,
    runner: Runner,
) -> Snapshot:
    """Publish the `new` parts with the `sound` earlier ones, less the earlier rows of the `stale` runs."""
    parts: list[Part] = []
    for table in TABLES.keys() - WHOLE:
        entries = [(part, [run for run in part.runs if run in stale]) for part in sound if part.table == table]
        kept, groups = select_rewrites(entries + [(part, []) for part in new if part.table == table])
        for group in groups:
            inputs = [(part, draft.source_of(part), runs) for part, runs in group]
            kept.append(runner.call(rewrite, Rewrite(table, inputs, draft.staging)))
        empty = [part for part, _ in entries if not part.rows]
        parts += kept or empty or [write_frames(draft.staging, table, [], [])]

    twins.link(state)
    records = sorted(state.runs.values(), key=lambda run: (run.row["source"], run.row["path"], run.run_id))
    problems = [*(problem for record in records for problem in record.problems), *state.problems]
    receipts = [pl.read_parquet(draft.source_of(part), glob=False) for part in sound if part.table == "ingests"]
    if state.rebuilt or not receipts:  # a damaged table of receipts is gone for good
        known = {ingest for frame in receipts for ingest in frame["ingest_id"]} | {draft.id}
        lost = sorted({record.row["ingest_id"] for record in records} - known)
        receipts.append(frames.from_records("ingests", [{"ingest_id": ingest} for ingest in lost]))
    for table, frame in (
        ("runs", frames.from_records("runs", [record.row for record in records])),
        ("problems", frames.from_records("problems", problems)),
        ("ingests", pl.concat([*receipts, frames.from_records("ingests", [receipt] if receipt else [])], rechunk=True)),
    ):
        parts.append(write_frames(draft.staging, table, [frame], []))

    parts = draft.gather(sorted(parts, key=lambda part: part.table))
    before = {part.name for part in sound}
    if findings := runner.call(integrity.audit, draft.path, [part for part in parts if part.name not in before]):
        raise RunlakeError(f"The new rows failed an audit, so nothing was published: {'; '.join(findings)}")
    return draft.publish(parts, extras, {states.FILE_NAME: state.to_bytes()})
