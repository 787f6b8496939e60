"""Whether a run that was just read is a stored one, grown or changed, or a new training in its place."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from runlake.flows.history.likeness import only_grew, saves
from runlake.flows.history.losses import FileChanges
from runlake.flows.history.pairing import SERIES_COLUMNS, pair_rows, rows_of
from runlake.flows.history.records import RunRecord, SaveTime, storable
from runlake.flows.history.stored import StoredRows
from runlake.transforms.model.run import Run

_ROWS_PER_CORRECTION = 100
"""One changed row in this many is the owner's correction. More are another training."""


class Evidence(NamedTuple):
    """What there is to go on, besides the runs themselves."""

    changes: Mapping[str, FileChanges]
    """By the key of each earlier claim."""
    damaged: bool
    """Whether a file could not be read whole."""
    stored: StoredRows

    def continues(self, run: Run, record: RunRecord) -> bool:
        if record.behavior not in (None, run.behavior):
            return False
        if record.fingerprints:
            return self._same_start(run, record) and self._series_agree(run, record)
        if not record.result_rows:
            return True
        if not has_results(run):
            return self.damaged or bool(self.changes[record.claim].departed)
        return not _started_again(record.saves, saves_of(run)) and self._series_agree(run, record)

    def has_no_new_files(self, record: RunRecord) -> bool:
        """Whether a run that is read now can only come from this one's files, whatever it looks like."""
        changes = self.changes[record.claim]
        return record.is_present and (changes.only_departures or (changes.untouched and changes.new_readers))

    def holds_all_of(self, record: RunRecord, run: Run) -> bool:
        pairings = (
            pair_rows(table, self.stored.rows(table, record.run_id), rows_of(run, table)) for table in SERIES_COLUMNS
        )
        return not run.checkpoints and all(pairing.only_other.is_empty() for pairing in pairings)

    def _same_start(self, run: Run, record: RunRecord) -> bool:
        before, now = set(record.fingerprints), set(run.marks)
        first = record.fingerprints[0]
        if first in now or record.is_overwritten:
            return first in now
        if now <= before:
            return True
        # The start file is gone and there is a new file. That is a resume if a file of the first one's kind stays.
        kind = first.partition(":")[0]
        was_deleted = record.has_kept_rows or bool(self.changes[record.claim].departed)
        return was_deleted and any(mark.partition(":")[0] == kind for mark in before & now)

    def _series_agree(self, run: Run, record: RunRecord) -> bool:
        """A start time tells trainings apart. A first row does not: any fixed seed gives it again."""
        changes = self.changes[record.claim]
        same_time = run.started_at is not None and abs(run.started_at - (record.row["started_at"] or 0)) < 1e-3
        other_cause = not record.is_overwritten and (changes.untouched or changes.departed or not has_results(run))
        if same_time or other_cause or record.digest is None or only_grew(run, record.digest):
            return True
        table = next((table for table in SERIES_COLUMNS if record.counts.get(table)), None)
        if table is None:
            return True
        before = self.stored.rows(table, record.run_id)
        if any(problem["code"] == "no_line_end" for problem in record.problems):  # its last value may have been cut
            before = before.head(-1)
        lines_were_skipped = self.damaged or any(file.errors for file in changes.claim.files)
        lost, new, _ = pair_rows(table, before, rows_of(run, table), in_order=not lines_were_skipped)
        has_value = pl.col(SERIES_COLUMNS[table].value).is_not_null()
        names = [storable(location.rpartition("/")[2]) for location in changes.claim.file_locations()]
        file_is_there = pl.col("kept_from").str.contains_any(names).fill_null(True)
        lost, new = lost.filter(has_value, file_is_there), new.filter(has_value)
        if lost.is_empty() or new.is_empty():
            return True
        ends_alike = lost["row"].max() != before.height - 1
        # With sparse rewards most rows are equal in any two trainings, so only the others count.
        values = before[SERIES_COLUMNS[table].value]
        telling_rows = before.height - values.unique_counts().top_k(1).item()
        return ends_alike and lost.height <= max(1, telling_rows // _ROWS_PER_CORRECTION)


def _started_again(before: list[SaveTime], now: list[SaveTime]) -> bool:
    """Whether the first checkpoint of now was saved after the last of before, and yet got no further."""
    if not before or not now or set(before) & set(now):
        return False
    return now[0].step <= before[-1].step and now[0].time > before[-1].time


def has_results(run: Run) -> bool:
    return bool(run.checkpoints or run.episodes or run.evaluations or run.metrics or run.slabs)


def saves_of(run: Run) -> list[SaveTime]:
    return saves((checkpoint.step, checkpoint.created_at) for checkpoint in run.checkpoints)
