"""Which of a folder's runs are the ones that it held before, and the id of each."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from runlake.flows.history.state import RunRecord
from runlake.transforms.model.run import Run

Saves = set[tuple[int, float]]
"""The step and time of checkpoints."""


class Heir(NamedTuple):
    run_id: str
    run: Run
    earlier: RunRecord | None
    bereft: bool = False
    """Whether the file that gave the run its id is gone, with no new training in its place."""


class Succession(NamedTuple):
    heirs: list[Heir]
    left: dict[str, str]
    """The `source_state` of each earlier run that no run continues, by id."""


def has_results(run: Run) -> bool:
    return bool(run.checkpoints or run.episodes or run.evaluations or run.metrics or run.slabs)


def succeed(
    key: str, runs: Sequence[Run], earlier: Sequence[RunRecord], damaged: bool, saves_of: Callable[[RunRecord], Saves]
) -> Succession:
    """Pair the runs just read from a claim with its earlier ones. `damaged`: a file could not be read whole."""
    ids: list[str] = []
    for run in runs:
        run_id = _hash(key, run.behavior, run.marks[:1])
        while run_id in ids:
            run_id = _hash(run_id, run.name)
        ids.append(run_id)

    unmatched = {record.run_id: record for record in earlier}
    matches: dict[int, RunRecord] = {}
    for same_id in (True, False):
        for index, (run_id, run) in enumerate(zip(ids, runs, strict=True)):
            for record in list(unmatched.values()):
                if index in matches or (record.run_id == run_id) != same_id:
                    continue
                if (same_id and run.marks) or _continues(run, record, damaged, saves_of):
                    matches[index] = unmatched.pop(record.run_id)

    heirs = []
    for index, (run_id, run) in enumerate(zip(ids, runs, strict=True)):
        match = matches.get(index)
        bereft = match is not None and match.run_id != run_id and not set(match.marks[:1]) <= set(run.marks)
        if match and (bereft or (not run.marks and match.claim == key and match.has_results)):
            run_id = match.run_id
            run.marks = match.marks
        while run_id in unmatched:  # with no mark to tell two trainings apart, the later gets a new id from its saves
            run_id = _hash(run_id, sorted(_saves(run))[:1])
        heirs.append(Heir(run_id, run, match, bereft))

    left = {}
    for record in unmatched.values():
        rivals = [run for run in runs if run.behavior == record.row["behavior"] and (run.marks or has_results(run))]
        if record.claim != key and record.marks and any(record.marks[0] in run.marks for run in runs):
            continue  # it was a piece of a run, ingested before the whole
        if record.row["source_state"] == "overwritten" or (rivals and record.has_results):
            left[record.run_id] = "overwritten"
        elif damaged and record.has_results and record.row["source_state"] == "present":
            # The damaged file is what named this run. It takes the place of the nameless one that was read.
            heirs = [heir for heir in heirs if heir.earlier or heir.run.marks or has_results(heir.run)]
            run = Run(record.row["name"], behavior=record.row["behavior"], marks=record.marks)
            heirs.append(Heir(record.run_id, run, record))
        elif record.has_results or not runs:
            left[record.run_id] = "missing"
        # What remains had no results, and gives way to the runs that its folder has now.
    return Succession(heirs, left)


def _continues(run: Run, record: RunRecord, damaged: bool, saves_of: Callable[[RunRecord], Saves]) -> bool:
    if record.row["source_state"] == "overwritten":
        return False
    if record.row["behavior"] not in (None, run.behavior):
        return False
    if record.marks:
        return record.marks[0] in run.marks or set(run.marks) <= set(record.marks)
    if not record.has_results:
        return True
    if not has_results(run):
        return damaged
    before, now = saves_of(record), _saves(run)
    started_again = (
        before and now and not before & now and min(now)[0] <= max(before)[0] and min(now)[1] > max(before)[1]
    )
    return not started_again


def saves(checkpoints: Iterable[tuple[int | None, float | None]]) -> Saves:
    """Times are rounded, since those from the warehouse have been through microseconds."""
    return {(step, round(time, 2)) for step, time in checkpoints if step is not None and time is not None}


def _saves(run: Run) -> Saves:
    return saves((checkpoint.step, checkpoint.created_at) for checkpoint in run.checkpoints)


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
