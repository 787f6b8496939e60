"""Which of the runs just read from a claim are the ones that it held before, and the id of each.

A new run's id is a hash of its claim, its behavior and its first start fingerprint (`Run.marks`).
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from runlake.core import lockstep
from runlake.flows.history.continuity import Evidence, has_results, saves_of
from runlake.flows.history.records import UNKNOWN_START, RunRecord
from runlake.transforms.model.run import Run

Fate = Literal["overwritten", "missing", "retired"]


class Match(NamedTuple):
    """A run that was just read, its id, and the stored run that it continues, if any."""

    run_id: str
    run: Run
    earlier: RunRecord | None


class Identities(NamedTuple):
    matches: list[Match]
    fates: dict[str, Fate]
    """By id, what becomes of each earlier run with results that no run continues. A retired one loses its rows."""


@lockstep.step
def identify(key: str, runs: Sequence[Run], earlier: Sequence[RunRecord], evidence: Evidence) -> Identities:
    """Match the runs of the claim `key` with its earlier ones."""
    ids = _ids_in_a_new_warehouse(key, runs)
    if not earlier:
        return Identities([Match(run_id, run, None) for run_id, run in zip(ids, runs, strict=True)], {})
    pairs = _Pairs(dict(zip(ids, runs, strict=True)), earlier, evidence)
    taken = {record.run_id for record in earlier if record.result_rows}
    matches = [_match(run_id, run, pairs.partners.get(run_id), taken, evidence) for run_id, run in pairs.runs.items()]
    matches = _without_renamed_files(matches, evidence)

    rivals = _Rivals(key, runs, [match.run for match in matches if not (match.earlier and match.earlier.is_present)])
    fates: dict[str, Fate] = {}
    stand_ins = []
    for record in pairs.unmatched.values():
        fate = rivals.fate_of(record, evidence)
        if fate == "unreadable":  # its damaged file is what named it, so it takes the place of a nameless run
            stand_in = Run(record.row["name"], behavior=record.behavior, marks=record.fingerprints)
            stand_ins.append(Match(record.run_id, stand_in, record))
        elif fate is not None:
            fates[record.run_id] = fate
    if stand_ins:
        matches = [match for match in matches if match.earlier or _is_training(match.run)]
    return Identities(matches + stand_ins, fates)


class _Rivals:
    """The runs that a claim has now, as they bear on an earlier run that none of them continues."""

    def __init__(self, key: str, runs: Sequence[Run], new_runs: Sequence[Run]) -> None:
        self._key, self._count = key, len(runs)
        self._marks = {mark for run in runs for mark in run.marks}
        self._behaviors = {run.behavior for run in new_runs if _is_training(run)}
        self._names = {run.name for run in runs}

    def fate_of(self, record: RunRecord, evidence: Evidence) -> Fate | Literal["unreadable"] | None:
        """Return None for a run that just gives way."""
        changes = evidence.changes[record.claim]
        if not record.result_rows:
            if self._count or not (changes.departed or evidence.damaged or record.is_overwritten):
                return None  # with no other run, its files have turned out to hold none
            return "missing"
        if record.is_overwritten:
            return "overwritten"
        if changes.may_retire(record) and not evidence.damaged:
            return "retired"
        is_piece = record.claim != self._key and not self._marks.isdisjoint(record.fingerprints[:1])
        if is_piece and not (record.has_kept_rows or changes.departed):
            return None  # such as one of a run's folders, which was ingested before the whole
        has_rival = record.behavior in self._behaviors
        is_replaced = has_rival and (self._count == 1 or record.row["name"] in self._names)
        if evidence.damaged and record.is_present and not is_replaced:
            return "unreadable"
        return "overwritten" if has_rival else "missing"


def _ids_in_a_new_warehouse(key: str, runs: Sequence[Run]) -> list[str]:
    ids: dict[str, None] = {}
    for run in runs:
        run_id = _hash(key, run.behavior, run.marks[:1])
        while run_id in ids:
            run_id = _hash(run_id, run.name)
        ids[run_id] = None
    return list(ids)


class _Pairs:
    """The earlier run that each run continues, by the id that the run would get in a new warehouse."""

    def __init__(self, runs: dict[str, Run], earlier: Sequence[RunRecord], evidence: Evidence) -> None:
        self.runs = runs
        self.partners: dict[str, RunRecord] = {}
        self.unmatched = {record.run_id: record for record in earlier}
        by_mark: dict[str, list[RunRecord]] = {}
        for record in sorted(earlier, key=lambda record: (record.is_overwritten, -record.result_rows)):
            for mark in record.fingerprints or [""]:
                by_mark.setdefault(mark, []).append(record)

        def with_same_id(run_id: str, run: Run) -> list[RunRecord]:
            record = self.unmatched.get(run_id)
            if record is None or record.is_overwritten:
                return []
            return [record] if record.fingerprints == [UNKNOWN_START] or evidence.continues(run, record) else []

        def related(run_id: str, run: Run) -> Iterable[RunRecord]:
            sharing = [record for mark in (*run.marks, "") for record in by_mark.get(mark, ())]
            for record in sharing if run.marks else earlier:
                comes_back = bool(record.fingerprints)  # as when a backup is restored
                if record.run_id in self.unmatched and (comes_back or not record.is_overwritten):
                    yield from [record] if evidence.continues(run, record) else []

        self._pair(with_same_id)
        self._pair(related)
        # Better readers may find other fingerprints in the same files, and so may any reader in fewer of them.
        reread = [record for record in self.unmatched.values() if evidence.has_no_new_files(record)]
        reread.sort(key=lambda record: -record.result_rows)
        by_name = {(record.behavior, record.row["name"]): [record] for record in reversed(reread)}
        self._pair(lambda _, run: by_name.get((run.behavior, run.name), []) if has_results(run) else [])
        self._pair(lambda _, run: (old for old in reread if has_results(run) and old.behavior in (None, run.behavior)))
        self._pair(lambda _, run: (old for old in reread if not old.result_rows and old.behavior == run.behavior))

    def _pair(self, candidates: Callable[[str, Run], Iterable[RunRecord]]) -> None:
        for run_id, run in self.runs.items():
            if self.unmatched and run_id not in self.partners:
                free = (record for record in candidates(run_id, run) if record.run_id in self.unmatched)
                if record := next(free, None):
                    self.partners[run_id] = self.unmatched.pop(record.run_id)


def _match(run_id: str, run: Run, earlier: RunRecord | None, taken: Collection[str], evidence: Evidence) -> Match:
    """Settle a run's id. A stored run with results keeps its own, unless it was only the first piece of this one."""
    if earlier and earlier.result_rows:
        start_file_gone = not set(earlier.fingerprints[:1]) <= {*run.marks, UNKNOWN_START}
        changes = evidence.changes[earlier.claim]
        had_its_own_id = earlier.run_id == _hash(earlier.claim, earlier.behavior, earlier.fingerprints[:1])
        if start_file_gone or changes.new_readers or run_id in taken or not had_its_own_id:
            run_id = earlier.run_id
        if evidence.damaged or not changes.may_retire(earlier):  # remember the fingerprints of lost files
            known = [mark for mark in earlier.fingerprints if mark != UNKNOWN_START]
            run.marks = list(dict.fromkeys([*known, *run.marks] if start_file_gone else [*run.marks, *known]))
        return Match(run_id, run, earlier)
    same_start = earlier is not None and earlier.fingerprints[:1] in ([], [UNKNOWN_START], run.marks[:1])
    is_the_same = earlier is not None and (same_start or evidence.has_no_new_files(earlier))
    if earlier and is_the_same and (evidence.changes[earlier.claim].new_readers or not has_results(run)):
        return Match(earlier.run_id, run, earlier)  # it was empty, and still is or has only a better reader
    while run_id in taken:  # another training has the same start, or there is no fingerprint at all
        run_id = _hash(run_id, [tuple(save) for save in saves_of(run)[:1]])
    return Match(run_id, run, earlier)


def _without_renamed_files(matches: list[Match], evidence: Evidence) -> list[Match]:
    """A renamed file can look like a training of its own. The run that it came from keeps its rows."""
    keepers = {
        mark: earlier
        for _, _, earlier in matches
        if earlier and (earlier.has_kept_rows or evidence.changes[earlier.claim].departed)
        for mark in earlier.fingerprints
    }

    def is_renamed(match: Match) -> bool:
        keeper = keepers.get(match.run.marks[0]) if match.run.marks and not match.earlier else None
        return keeper is not None and evidence.holds_all_of(keeper, match.run)

    return [match for match in matches if not is_renamed(match)]


def _is_training(run: Run) -> bool:
    return bool(run.marks) or has_results(run)


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
