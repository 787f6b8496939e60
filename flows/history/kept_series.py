"""Merging a run's stored episodes, evaluations or metrics with those that its remaining files give.

A reader that lacks a file numbers launches, sums steps and supersedes rows as if that file had never been. So a row
that was stored keeps those columns, and a new row carries on from the stored ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from runlake.flows.history.losses import Losses
from runlake.flows.history.pairing import SERIES_COLUMNS, Pairing, pair_rows, place_columns
from runlake.transforms.kit.launches import judge
from runlake.transforms.model.span import Span

_FROM_ALL_FILES = ("launch", "superseded", "env_step", "env_step_estimated", "elapsed_seconds", "worker")
"""The columns that a reader works out from all of a run's files together."""


class Merged(NamedTuple):
    rows: pl.DataFrame
    kept_from: dict[str, int]
    """How many rows were kept from which files."""


def merge_series(
    table: str, stored: pl.DataFrame, fresh: pl.DataFrame, losses: Losses, in_doubt: Sequence[str]
) -> Merged | None:
    """Return None if the fresh rows can stand as they are. The columns `in_doubt` may depend on a lost file."""
    pairing = _without_poorer(pair_rows(table, stored, fresh), stored, fresh, losses)
    kept, new = _kept_and_new(table, pairing, place_columns(table, stored, fresh), losses)
    before, now = stored[pairing.pairs["row"]], fresh[pairing.pairs["other_row"]]
    if kept.is_empty() and all(before[name].equals(now[name]) for name in in_doubt if name in before):
        return None
    supplied = now.with_columns(pairing.pairs["row"], *(before[name] for name in _FROM_ALL_FILES if name in before))
    time = SERIES_COLUMNS[table].time  # two files may stamp one point a moment apart
    supplied = supplied.with_columns(before[time].fill_null(now[time]))
    rows = pl.concat([supplied.select(kept.columns), kept]).sort("row")
    if new.height:
        new = _carried_on(table, new, before, now, kept, fresh)
        rows = _judged_again(table, pl.concat([rows, new]))
    return Merged(rows.drop("row"), dict(kept["kept_from"].value_counts().iter_rows()))


def _without_poorer(pairing: Pairing, stored: pl.DataFrame, fresh: pl.DataFrame, losses: Losses) -> Pairing:
    """A file does not supply a row if it lacks some of its columns, as a log of means lacks their spread."""
    before = stored.with_row_index("row")[pairing.pairs["row"]]
    now = fresh[pairing.pairs["other_row"]]
    origin = before["kept_from"].fill_null(losses.newly_lost) if losses.newly_lost else before["kept_from"]
    poorer = origin.is_in([name for name in origin.drop_nulls().unique() if losses.condition(name) == "away"])
    lacks = [
        before[name].is_not_null() & now[name].is_null() for name in now.columns if name not in ("kept_from", "worker")
    ]
    poorer = poorer.fill_null(False) & pl.select(pl.any_horizontal(lacks)).to_series()
    return Pairing(
        pl.concat([pairing.only_one, before.filter(poorer)]), pairing.only_other, pairing.pairs.filter(~poorer)
    )


def _kept_and_new(table: str, pairing: Pairing, place: list[str], losses: Losses) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of the stored rows that no file supplies, keep those of a lost file, unless that file now says otherwise."""
    unsupplied, new, _ = pairing
    unsupplied = unsupplied.with_columns(pl.col("kept_from").fill_null(pl.lit(losses.newly_lost, pl.String)))
    has_value = pl.col(SERIES_COLUMNS[table].value).is_not_null()
    spot = [*place, "launch", *(["worker"] if table == "episodes" else [])]
    has_places = len(place) > len(SERIES_COLUMNS[table].names)
    pieces = [unsupplied.clear()]
    for (kept_from,), rows in unsupplied.drop_nulls("kept_from").group_by("kept_from"):
        condition = losses.condition(kept_from)
        if condition == "damaged" and has_places:
            rows = rows.join(new.filter(has_value), on=spot, how="anti", nulls_equal=True)
            new = pl.concat([new.filter(has_value), new.filter(~has_value).join(rows, spot, "anti", nulls_equal=True)])
        if condition != "whole" or new.is_empty():  # a whole file may have been cut short, or else written anew
            pieces.append(rows)
    return pl.concat(pieces), new.sort("row")


def _carried_on(
    table: str, new: pl.DataFrame, before: pl.DataFrame, now: pl.DataFrame, kept: pl.DataFrame, fresh: pl.DataFrame
) -> pl.DataFrame:
    """Give the new rows the launch, steps and time that they have in the whole run.

    `before` and `now` are the rows that both readings have, side by side.
    """
    votes = pl.DataFrame({"now": now["launch"], "before": before["launch"]}).group_by("now", "before").len()
    launches = {launch: earlier for launch, earlier, _ in votes.sort("len", "before").iter_rows()}
    last = max([*before["launch"].unique(), *kept["launch"].unique()], default=0)
    unseen = sorted(set(new["launch"].unique()) - launches.keys())
    launches |= {launch: last + number for number, launch in enumerate(unseen, 1)}
    new = new.with_columns(pl.col("launch").replace(launches))
    for name in ("env_step", "elapsed_seconds"):
        if name in new:
            shifts = (before[name] - now[name]).drop_nulls()
            shift = pl.lit(shifts[-1] if len(shifts) else 0)
            if name == "env_step" and table == "episodes" and _steps_are_summed(fresh):
                shift = pl.when(phase="train").then(_trained(kept)["length"].sum()).otherwise(0)
            new = new.with_columns(pl.col(name) + shift)
    return new


def _trained(episodes: pl.DataFrame) -> pl.DataFrame:
    return episodes.filter(phase="train", superseded=False)


def _steps_are_summed(episodes: pl.DataFrame) -> bool:
    """Whether the reader counted `env_step` from the episodes' lengths, and did not find it in a file."""
    trained = _trained(episodes)
    return trained["env_step"].count() > 0 and trained["env_step"].max() == trained["length"].sum()


def _judged_again(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Let the launches supersede each other's rows, as they would if all their files were there."""
    step = pl.col("env_step" if table == "episodes" else "step")
    series = pl.col("tag") if table == "metrics" else pl.lit("")
    takes_part = (pl.col("phase") == "train" if table == "episodes" else pl.lit(True)) & step.is_not_null()
    contestants = rows.filter(takes_part, ~pl.col("superseded").all().over("launch"))
    extents = contestants.group_by("launch", series=series).agg(low=step.min(), high=step.max(), points=pl.len())
    spans: dict[int, dict[str, Span]] = {}
    for launch, name, *span in extents.sort("launch").iter_rows():
        spans.setdefault(launch, {})[name] = Span(*span)
    superseded = pl.col("superseded")
    for launch, verdict in zip(spans, judge(list(spans.values())), strict=True):
        cutoff = series.replace_strict(verdict.cutoffs, default=None, return_dtype=pl.Int64)
        replaced = pl.lit(verdict.lost) | (step >= cutoff).fill_null(False)
        superseded |= takes_part & (pl.col("launch") == launch) & replaced
    return rows.with_columns(superseded=superseded)
