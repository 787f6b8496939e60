"""Telling a copied or moved run from a further seed. Two runs are one only if they agree over all that they share."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from runlake.flows.history.likeness import copy_signs, series_tables
from runlake.flows.history.pairing import SERIES_COLUMNS, pair_rows
from runlake.flows.history.records import RunRecord, SaveTime
from runlake.flows.history.signs import Offers
from runlake.flows.history.state import State
from runlake.flows.history.stored import StoredRows

_PACE_FACTOR = 3
"""How much faster or slower than before a training may have gone on while nobody looked."""


def by_precedence(state: State) -> list[RunRecord]:
    """Of duplicates, the first counts: not overwritten, longest, on disk, with most rules, at the shortest path."""

    def rank(record: RunRecord) -> tuple[object, ...]:
        location = state.claims[record.claim].location
        reach = -record.series_rows, -record.saves[-1].step if record.saves else -record.result_rows
        merits = record.is_overwritten, *reach, not record.is_present, -record.result_rows, -record.rule_count
        return *merits, len(location), location, record.run_id

    return sorted(state.runs.values(), key=rank)


def link_duplicates(records: Iterable[RunRecord], stored: StoredRows) -> None:
    """Set `duplicate_of` in runs that are in order of precedence. It does not depend on the order of ingests."""
    originals = Offers()
    ranks: dict[str, int] = {}
    for record in records:
        ranks[record.run_id] = len(ranks)
        signs = copy_signs(record)
        seed = record.row["seed"] if record.is_present else None  # what a path says changes with a move
        in_order = sorted(originals.meeting(signs.asked, seed), key=lambda other: ranks[other.run_id])
        original = next((other for other in in_order if _are_duplicates(record, other, stored)), None)
        record.row["duplicate_of"] = original and original.run_id
        if original is None:
            originals.add(record, signs.offered, seed)


def _are_duplicates(one: RunRecord, other: RunRecord, stored: StoredRows) -> bool:
    both_on_disk = one.is_present and other.is_present
    if one.digest is None or other.digest is None or not _facts_agree(one, other, both_on_disk):
        return False
    short, long = sorted((one.digest, other.digest))
    was_moved = not both_on_disk and short.modified == long.modified  # a move keeps its files' times
    if not (short.is_evidence or was_moved):
        return False
    if short.checksums == long.checksums:
        return True
    if tables := [table for table in series_tables(one) if table in series_tables(other)]:
        return _one_holds_the_other(tables[0], one.run_id, other.run_id, stored)
    if not (one.saves and other.saves):
        return False
    earlier, later = sorted((one, other), key=lambda record: record.saves)
    if earlier.saves[-1].step < later.saves[0].step:
        return not earlier.is_present and _carries_on(earlier.saves, later.saves)
    last = min(earlier.saves[-1].step, later.saves[-1].step)
    shared = [save for save in earlier.saves if later.saves[0].step <= save.step <= last]
    return shared == [save for save in later.saves if save.step <= last]


def _one_holds_the_other(table: str, one: str, other: str, stored: StoredRows) -> bool:
    """Compare the series that both runs have, such as the tags. Equal segments need no comparing."""
    shared = stored.segments([one]).keys() & stored.segments([other]).keys() if table == "metrics" else set()
    mine, theirs = (stored.rows(table, run_id, shared) for run_id in (one, other))
    for name in SERIES_COLUMNS[table].names:
        in_both = pl.col(name).is_in(list({*mine[name].unique()} & {*theirs[name].unique()}))
        mine, theirs = mine.filter(in_both), theirs.filter(in_both)
    only_mine, only_theirs, pairs = pair_rows(table, mine, theirs, in_order=True)
    return bool(shared or pairs.height) and (only_mine.is_empty() or only_theirs.is_empty())


def _carries_on(earlier: list[SaveTime], later: list[SaveTime]) -> bool:
    """Whether a list of checkpoints follows another at its pace: the trainer has pruned all those that both had."""
    known = max(earlier, later, key=len)
    if known[-1].step == known[0].step:
        return False
    pace = (known[-1].time - known[0].time) / (known[-1].step - known[0].step)
    between = (later[0].time - earlier[-1].time) / (later[0].step - earlier[-1].step)
    return pace / _PACE_FACTOR < between < pace * _PACE_FACTOR


def _facts_agree(one: RunRecord, other: RunRecord, both_on_disk: bool) -> bool:
    pairs = []
    if (
        series_tables(one) == series_tables(other) and one.fingerprints == other.fingerprints
    ):  # else they have other sources
        pairs.append((one.as_read.get("config_id"), other.as_read.get("config_id")))
    for name in ("seed", "algorithm", "environment"):
        pairs.append((_from_files(one, name), _from_files(other, name)))
        # What a path says changes with a move. But two folders that the user keeps as different runs are two.
        both_ruled = name in one.as_read and name in other.as_read
        has_clock = one.row["started_at"] is not None
        if both_on_disk and (name == "seed" or both_ruled or not has_clock):
            pairs.append((one.row[name], other.row[name]))
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in pairs)


def _from_files(record: RunRecord, name: str) -> Any:
    return None if name in (record.row["inferred"] or "") else record.as_read.get(name, record.row[name])
