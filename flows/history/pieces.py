"""Making one training of the runs that are its pieces: its logs in several places, and its continuations.

Every piece stays a run with its own rows. One stands for the whole, and `part_of` in the others points to it.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from runlake.flows.history.companions import Companions, are_equal_reruns
from runlake.flows.history.continuations import continuation_cost, goes_further
from runlake.flows.history.course import is_general, piece_signs, separate_log_kind
from runlake.flows.history.records import SHARED_FACTS, RunRecord
from runlake.flows.history.signs import Offers, Sign, Signs
from runlake.flows.history.stored import StoredRows

Cost = Callable[[RunRecord, RunRecord], tuple[float, float] | None]


class _Tie(NamedTuple):
    cost: tuple[float, float]
    offering: str
    asking: str


def link_pieces(records: Sequence[RunRecord], stored: StoredRows) -> None:
    """Set `part_of` and `continued_at`. Duplicates and parents are linked before this."""
    counted = {run.run_id: run for run in records if not run.is_overwritten and run.row["duplicate_of"] is None}
    signs = {run_id: piece_signs(record) for run_id, record in counted.items()}
    groups = {run_id: [record] for run_id, record in counted.items()}

    def join(tie: _Tie) -> None:
        smaller, larger = sorted((groups[tie.offering], groups[tie.asking]), key=len)
        if smaller is not larger:
            larger += smaller
            groups.update((record.run_id, larger) for record in smaller)

    before: dict[str, str] = {}
    continued: set[str] = set()
    branches: set[str] = set()
    for tie in _ties(counted, signs, continuation_cost, by_steps=True):
        earlier, later = counted[tie.offering], counted[tie.asking]
        if tie.asking in before or tie.asking in branches:
            continue
        if tie.offering not in continued and goes_further(earlier, later):
            before[tie.asking] = tie.offering
            continued.add(tie.offering)
            join(tie)
            if later.row["parent_run_id"] == tie.offering:
                later.row["parent_run_id"] = None
        else:  # a second branch from one run, or one that stops short of it, is a warm start
            later.row["parent_run_id"] = later.row["parent_run_id"] or tie.offering
            if later.course and later.course.is_exact:  # then no less likely run is taken for its start
                branches.add(tie.asking)

    placed: set[str] = set()
    taken: set[tuple[object, ...]] = set()
    for tie in _ties(counted, signs, Companions(stored).cost, by_steps=False):
        main, lesser = counted[tie.offering], counted[tie.asking]
        if groups[tie.asking] is groups[tie.offering]:
            continue
        place = tie.offering, lesser.row["framework"], lesser.course and lesser.course.table
        by_values = tie.cost[0] < 2
        if are_equal_reruns(main, lesser):
            join(tie)
        elif tie.asking not in placed and (by_values or place not in taken):
            placed.add(tie.asking)
            taken.add(place)
            join(tie)

    for group in {id(group): group for group in groups.values() if len(group) > 1}.values():
        _make_whole(group, before, continued)


def unlink_pieces(records: Sequence[RunRecord]) -> None:
    for record in records:
        record.row.update(part_of=None, continued_at=None)
        for name in record.as_read.pop("borrowed", ()):
            record.set_fact(name, None, is_guess=False)


def with_other_pieces(records: Collection[RunRecord]) -> Iterator[str]:
    """Yield the runs whose curves have gained or lost a piece, or one that has changed, since they were last linked.

    A piece adds nothing to the curves of its whole unless it has a stretch of them, evaluations, or a step size.
    """
    pieces: dict[str, list[tuple[str, str, int | None]]] = {}
    for record in records:
        row = record.row
        if row["part_of"] and (row["continued_at"] is not None or record.counts.get("evaluations") or row["step_size"]):
            pieces.setdefault(row["part_of"], []).append((record.run_id, row["ingest_id"], row["continued_at"]))
    for record in records:
        own = sorted(pieces.get(record.run_id, ()))
        digest = hashlib.sha256(repr(own).encode()).hexdigest()[:16] if own else None
        if digest != record.as_read.get("pieces"):
            record.as_read["pieces"] = digest
            yield record.run_id


def _ties(runs: Mapping[str, RunRecord], signs: Mapping[str, Signs], cost_of: Cost, by_steps: bool) -> list[_Tie]:
    """Return the pairs that may belong together, the likeliest first."""

    def wanted(signs: list[Sign]) -> list[Sign]:
        return [sign for sign in signs if (sign.key[0] == "step") == by_steps]

    def seed(record: RunRecord) -> int | None:
        return None if by_steps else record.row["seed"]  # a resume may draw a new one

    offers = Offers()
    for run_id, record in runs.items():
        offers.add(record, wanted(signs[run_id].offered), seed(record))
    ties = []
    for asking, record in runs.items():
        for other in offers.meeting(wanted(signs[asking].asked), seed(record)):
            if other is not record and (cost := cost_of(other, record)):
                ties.append(_Tie(cost, other.run_id, asking))
    return sorted(ties)


def _make_whole(group: list[RunRecord], before: Mapping[str, str], continued: set[str]) -> None:
    furthest = max(record.row["total_steps"] or 0 for record in group)

    def rank(record: RunRecord) -> tuple[object, ...]:
        """The whole is the trainer's own finest log of those that reach the end."""
        table = record.course.table if record.course else None
        stops_short = record.run_id in continued or (record.row["total_steps"] or furthest) < 0.9 * furthest
        reach = record.course.last if record.course else 0
        fineness = ["episodes", "metrics", "evaluations", None].index(table)
        lacks_settings = bool(separate_log_kind(record)) and record.row["config_id"] is None
        merits = table is None, stops_short, table == "evaluations", is_general(record), fineness, -reach
        return *merits, lacks_settings, record.run_id

    whole, *parts = sorted(group, key=rank)
    by_id = {record.run_id: record for record in group}
    for part in parts:
        part.row["part_of"] = whole.run_id
    later = whole
    while later.run_id in before and later.course:
        earlier = by_id[before[later.run_id]]
        earlier.row["continued_at"], later = later.course.first, earlier
    for name in SHARED_FACTS:
        known = {part.row[name] for part in parts} - {None}
        if whole.row[name] is None and len(known) == 1:
            whole.set_fact(name, known.pop(), is_guess=True)
            whole.as_read.setdefault("borrowed", []).append(name)
