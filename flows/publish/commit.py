"""The last step of any change to a warehouse: bring the parts in line with the state, audit them, and commit."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import Any

import polars as pl

from runlake.core.errors import RunlakeError
from runlake.flows.history.holdings import FILE_ROWS, Holdings
from runlake.flows.history.state import State
from runlake.flows.history.stored import StoredRows
from runlake.flows.history.tags import UserTags
from runlake.flows.publish.compaction import Candidate, rewrite, select_rewrites
from runlake.flows.publish.keys import key_counts, write_key_counts
from runlake.flows.publish.pages import write_pages
from runlake.flows.read.parts import write_frames
from runlake.flows.read.runner import Runner
from runlake.flows.summaries import redo
from runlake.transforms import frames
from runlake.warehouse.catalog.wide_views import choose_columns
from runlake.warehouse.schema.summaries import SUMMARIES
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.parquet import BULK
from runlake.warehouse.snapshot.store import FORMAT, Extras, Part, Snapshot, WideColumns

PAGED = ("runs", "problems")
"""The tables that are written from the state, a part for each of its pages."""
OF_RUNS = tuple(table for table in TABLES if table not in (*PAGED, "ingests"))
"""The tables that readers fill."""
AUDITED_ROWS = 1 << 20
LONG_AUDIT_EPISODES = 1 << 22
"""The audit of so many takes as long as the catalog does, which is then written meanwhile."""


@dataclass
class Change:
    """The next snapshot has the `new` parts, and the `stored` ones less the rows of the `replaced` runs."""

    stored: Sequence[Part]
    new: Sequence[Part]
    replaced: set[str]
    extras: Extras
    extras_digest: str
    holdings: Holdings
    tags: UserTags
    receipt: dict[str, Any] | None = None
    """The new row of `ingests`."""

    def rows_of(self, run_ids: Iterable[str], draft: Draft) -> StoredRows:
        """The rows that these runs will have."""
        wanted = set(run_ids)
        stored = self.holdings.among(self.stored, {run_id for run_id in wanted if run_id not in self.replaced})
        return StoredRows([*stored, *self.holdings.among(self.new, wanted)], draft.source_of)

    def likely_columns(self, draft: Draft) -> WideColumns:
        """Those of `run_settings` and `run_labels`, before the replaced rows have left."""
        return choose_columns(key_counts(draft, [*self.stored, *self.new, *self.tags.parts(draft.staging)]))


def publish(draft: Draft, state: State, change: Change, runner: Runner) -> Snapshot:
    replaced = {part.name: part.runs for part in change.holdings.among(change.stored, change.replaced)}
    parts = [part for table in OF_RUNS for part in _compacted(draft, table, change, replaced, runner)]
    parts += _summaries(draft, state, change, runner)
    parts = change.holdings.settle(parts, draft.staging)
    parts += write_pages(state, draft.staging)
    parts.append(write_frames(draft.staging, "ingests", [_receipts(draft, state, change)], []))
    parts += change.tags.parts(draft.staging)
    keys = key_counts(draft, parts)
    parts.append(write_key_counts(draft, keys))

    parts = draft.gather(sorted(parts, key=lambda part: part.table))
    audited = {part.name for part in change.stored if part.table != "runs"}
    skipped = _unchanged_first_segments(change, audited)
    audited -= {part.name for part in change.new if part.table == "episodes"} - {part.name for part in skipped}
    begun = sorted({run_id for part in skipped for run_id in part.runs})
    unaudited = [part for part in parts if part.table in TABLES and part.name not in audited]
    extras = change.extras._replace(columns=choose_columns(keys))
    if sum(part.rows for part in unaudited if part.table == "episodes") > LONG_AUDIT_EPISODES:
        draft.begin_catalog(parts, extras)
    for portion in _portions(unaudited):
        if findings := runner.call(integrity.audit, draft.path, portion, FORMAT, begun):
            raise RunlakeError(f"The new rows failed an audit, so nothing was published: {'; '.join(findings)}")
    return draft.publish(parts, extras, change.extras_digest)


def _unchanged_first_segments(change: Change, stored: Collection[str]) -> list[Part]:
    """A run's episodes are numbered across its segments, so all are audited from the first that is new."""
    segments = (part for part in change.new if part.table == "episodes" and part.slab)
    by_run = groupby(segments, key=lambda part: part.runs)
    return [part for _, own in by_run for part in takewhile(lambda part: part.name in stored, own)]


def _summaries(draft: Draft, state: State, change: Change, runner: Runner) -> list[Part]:
    """Return the parts of the summaries. Those that no longer hold are made again, even if a worker just wrote them."""
    stored, new = ([part for part in parts if part.table == SUMMARIES.name] for parts in (change.stored, change.new))
    run_ids: set[str] = set()
    redone = []
    for runs in redo.portions(state):
        run_ids.update(runs["run_id"])
        redone += redo.summarise(runs, change.rows_of(runs["run_id"], draft), draft.staging)
    replaced = {part.name: part.runs for part in change.holdings.among(stored, run_ids | change.replaced)}
    fresh = {part.name: part.runs for part in change.holdings.among(new, run_ids)}
    return _compacted(draft, SUMMARIES.name, replace(change, new=new + redone), replaced | fresh, runner)


def _compacted(
    draft: Draft, table: str, change: Change, replaced: Mapping[str, list[str]], runner: Runner
) -> list[Part]:
    """Return a table's parts. A table with no rows has an empty one, which gives it its columns."""
    stored = [part for part in change.stored if part.table == table and part.page is None]
    candidates = [Candidate(part, draft.source_of(part), replaced.get(part.name, [])) for part in stored]
    for part in change.new:
        if part.table == table:  # a segment that still holds is among both the stored parts and the new ones
            candidates.append(Candidate(part, draft.source_of(part), [] if part.slab else replaced.get(part.name, [])))
    parts, groups = select_rewrites(candidates)
    for group in groups:
        parts.append(runner.call(rewrite, table, group, draft.staging, runner.is_remote))
        parts = change.holdings.move_lists(parts, draft.staging, FILE_ROWS)
    return parts or [part for part in stored if not part.rows] or [write_frames(draft.staging, table, [], [])]


def _portions(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """An audit holds in memory every key of the tables that are not bulk. A run's keys are all in one part."""
    whole = [part for part in parts if part.table not in OF_RUNS or part.table in BULK]
    portion, rows = whole, 0
    for part in (part for part in parts if part.table in OF_RUNS and part.table not in BULK):
        if rows >= AUDITED_ROWS:
            yield portion
            portion, rows = [part for part in whole if part.table == "runs"], 0
        portion = [*portion, part]
        rows += part.rows
    yield portion


def _receipts(draft: Draft, state: State, change: Change) -> pl.DataFrame:
    stored = [pl.read_parquet(draft.source_of(part), glob=False) for part in change.stored if part.table == "ingests"]
    added: list[dict[str, Any]] = []
    if not stored:  # damaged receipts are gone for good, but the ids that runs refer to must stay
        runs = pl.concat([state.scan_runs(), state.scan_former_runs()])
        lost = set(runs.select("ingest_id").unique().collect()["ingest_id"]) - {draft.id}
        added = [{"ingest_id": ingest_id} for ingest_id in sorted(lost)]
    if change.receipt:
        added.append(change.receipt)
    return pl.concat([*stored, frames.from_records("ingests", added)], rechunk=True)
