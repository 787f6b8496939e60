"""Which of the runs just read from a claim are the ones that it held before, and the id of each.

A run's id is a hash of its claim, its behavior and its first start fingerprint (`Run.marks`).
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from runlake.flows.history.state import RunRecord
from runlake.transforms.model.run import Run

Saves = set[tuple[int, float]]
"""The step and time of checkpoints. They tell trainings apart where there is no start fingerprint."""


class Match(NamedTuple):
    """A run that was just read, its id, and the stored run that it continues, if any."""

    run_id: str
    run: Run
    earlier: RunRecord | None
    start_file_gone: bool = False
    """Whether the file that gave the run its id is gone, with no new training in its place."""


class Identities(NamedTuple):
    matches: list[Match]
    left_behind: dict[str, str]
    """The new `source_state` of each earlier run that keeps its rows though no run continues it, by id."""


def identify(
    key: str, runs: Sequence[Run], earlier: Sequence[RunRecord], damaged: bool, saves_of: Callable[[RunRecord], Saves]
) -> Identities:
    """Match the runs of the claim `key` with its earlier ones. `damaged` says that a file could not be read whole."""
    ids = _ids_in_a_new_warehouse(key, runs)
    partners, unmatched = _pair(ids, runs, earlier, lambda run, record: _continues(run, record, damaged, saves_of))
    matches = [_match(key, run_id, run, partners.get(run_id), unmatched) for run_id, run in zip(ids, runs, strict=True)]

    left_behind = {}
    for record in unmatched.values():
        if _is_piece_of(record, runs) and record.claim != key:
            continue
        if record.is_overwritten or (record.result_rows and _has_rival(record, runs)):
            left_behind[record.run_id] = "overwritten"
        elif damaged and record.result_rows and record.is_present:
            # The damaged file is what named this run. It takes the place of the nameless one that was read.
            matches = [match for match in matches if match.earlier or _is_training(match.run)]
            stand_in = Run(record.row["name"], behavior=record.behavior, marks=record.fingerprints)
            matches.append(Match(record.run_id, stand_in, record))
        elif record.result_rows or not runs:
            left_behind[record.run_id] = "missing"
        # Any other had no results, and gives way to the runs that its folder has now.
    return Identities(matches, left_behind)


def _ids_in_a_new_warehouse(key: str, runs: Sequence[Run]) -> list[str]:
    ids: dict[str, None] = {}
    for run in runs:
        run_id = _hash(key, run.behavior, run.marks[:1])
        while run_id in ids:
            run_id = _hash(run_id, run.name)
        ids[run_id] = None
    return list(ids)


def _pair(
    ids: Sequence[str], runs: Sequence[Run], earlier: Sequence[RunRecord], continues: Callable[[Run, RunRecord], bool]
) -> tuple[dict[str, RunRecord], dict[str, RunRecord]]:
    """Return the earlier run that each run continues, and the earlier runs that are left over. Both are by id."""
    unmatched = {record.run_id: record for record in earlier}
    partners: dict[str, RunRecord] = {}
    for run_id, run in zip(ids, runs, strict=True):
        if run_id in unmatched and (run.marks or continues(run, unmatched[run_id])):
            partners[run_id] = unmatched.pop(run_id)
    for run_id, run in zip(ids, runs, strict=True):
        if run_id not in partners:
            candidates = (record for record in unmatched.values() if record.run_id != run_id and continues(run, record))
            if record := next(candidates, None):
                partners[run_id] = unmatched.pop(record.run_id)
    return partners, unmatched


def _continues(run: Run, record: RunRecord, damaged: bool, saves_of: Callable[[RunRecord], Saves]) -> bool:
    if record.is_overwritten or record.behavior not in (None, run.behavior):
        return False
    if record.fingerprints:
        nothing_is_new = set(run.marks) <= set(record.fingerprints)
        return record.fingerprints[0] in run.marks or nothing_is_new
    if not record.result_rows:
        return True
    if not has_results(run):
        return damaged
    return not _started_again(saves_of(record), _saves(run))


def _started_again(before: Saves, now: Saves) -> bool:
    """Whether the first checkpoint of now was saved after the last of before, and yet got no further."""
    if not before or not now or before & now:
        return False
    (first_step, first_time), (last_step, last_time) = min(now), max(before)
    return first_step <= last_step and first_time > last_time


def _match(key: str, run_id: str, run: Run, earlier: RunRecord | None, taken: Collection[str]) -> Match:
    """Settle a run's id: it keeps the earlier one where its files can no longer give it."""
    start_file_gone = False
    if earlier:
        start_file_gone = earlier.run_id != run_id and not set(earlier.fingerprints[:1]) <= set(run.marks)
        if start_file_gone or (not run.marks and earlier.claim == key and earlier.result_rows):
            run_id, run.marks = earlier.run_id, earlier.fingerprints
    while run_id in taken:  # with no fingerprint to tell two trainings apart, the later gets an id from its saves
        run_id = _hash(run_id, sorted(_saves(run))[:1])
    return Match(run_id, run, earlier, start_file_gone)


def _is_piece_of(record: RunRecord, runs: Sequence[Run]) -> bool:
    """A piece of a run, such as one of its folders, may have been ingested before the whole."""
    return bool(record.fingerprints) and any(record.fingerprints[0] in run.marks for run in runs)


def _has_rival(record: RunRecord, runs: Sequence[Run]) -> bool:
    return any(run.behavior == record.behavior and _is_training(run) for run in runs)


def _is_training(run: Run) -> bool:
    return bool(run.marks) or has_results(run)


def has_results(run: Run) -> bool:
    return bool(run.checkpoints or run.episodes or run.evaluations or run.metrics or run.slabs)


def saves(checkpoints: Iterable[tuple[int | None, float | None]]) -> Saves:
    """Times are rounded, since those from the warehouse have been through microseconds."""
    return {(step, round(time, 2)) for step, time in checkpoints if step is not None and time is not None}


def _saves(run: Run) -> Saves:
    return saves((checkpoint.step, checkpoint.created_at) for checkpoint in run.checkpoints)


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
