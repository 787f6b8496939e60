"""Finding, from the state's columns alone, the groups of runs whose links a change may alter."""

import math
from collections.abc import Iterator
from typing import Literal

import polars as pl

from runlake.flows.history.state import State

GROUP_RUNS = 2048
"""Families are linked together until they have this many runs. One family is never cut."""
JOINED_RUNS = 100_000
"""The keys of more runs are joined a share at a time, to bound memory."""

_RUN = pl.col("run_id").hash().alias("run")
_POINTERS = ("duplicate_of", "part_of", "parent_run_id")


def groups(state: State, changed: pl.Series) -> Iterator[pl.DataFrame]:
    """Yield the ids and locations of runs, as groups outside which none of them has a relative.

    They are the runs whose keys meet, directly or through others, those that a `changed` run has or had.
    """
    changed = changed.hash().unique()
    is_changed = _RUN.is_in(changed.implode())
    former = state.scan_former_runs().filter(is_changed)
    runs = pl.concat([state.scan_runs(), former])
    # A run's id is a key too, so what is linked now is linked again. A removed run still offers it.
    ids = pl.LazyFrame({"run": changed, "key": changed, "kind": changed})
    offered, asked = pl.concat([_keys(runs, "offered"), ids]), _keys(runs, "asked")

    if len(changed) < GROUP_RUNS:  # most changes concern runs that have no relative
        own = pl.concat([state.scan_changed_runs().filter(is_changed), former])
        keys = pl.concat([_keys(own, "offered"), _keys(own, "asked"), ids]).select("key").collect()["key"]
        if not _meetings(offered, asked, pl.col("key").is_in(keys.implode()))["run"].is_in(changed.implode()).any():
            return
    shares = max(math.ceil(state.run_count / JOINED_RUNS), 1)
    meetings = pl.concat(_meetings(offered, asked, pl.col("key") % shares == share) for share in range(shares))
    families = _families(meetings).filter(pl.col("run").is_in(changed.implode()).any().over("family"))
    members = state.scan_runs().select("run_id", "location", _RUN).join(families.lazy(), on="run").collect()
    members = members.sort(pl.col("location").min().over("family"), "family").with_row_index()
    members = members.select("run_id", "location", group=pl.col("index").min().over("family") // GROUP_RUNS)
    yield from members.partition_by("group", include_key=False)


def _keys(runs: pl.LazyFrame, side: Literal["offered", "asked"]) -> pl.LazyFrame:
    """A key of no kind gets its run for one, so that it meets the keys of all other runs."""
    stored = runs.select(_RUN, key=f"{side}_keys", kind=f"{side}_kinds").explode("key", "kind").drop_nulls()
    stored = stored.with_columns(kind=pl.when(kind=0).then("run").otherwise("kind"))
    if side == "offered":
        return pl.concat([stored, runs.select(_RUN, key=_RUN, kind=_RUN)])
    pointers = runs.select(_RUN, *_POINTERS).unpivot(index="run").drop_nulls()
    return pl.concat([stored, pointers.select("run", key=pl.col("value").hash(), kind="run")])


def _meetings(offered: pl.LazyFrame, asked: pl.LazyFrame, is_wanted: pl.Expr) -> pl.DataFrame:
    """Pair each run whose key meets another's with the first such run. That gives no row for each of all pairs."""
    offers, asks = (side.filter(is_wanted).collect() for side in (offered, asked))

    def meeting(side: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        kinds = other.group_by("key").agg(least=pl.min("kind"), most=pl.max("kind"))
        differs = (pl.col("kind") != pl.col("least")) | (pl.col("kind") != pl.col("most"))
        return side.join(kinds, on="key").filter(differs).select("run", "key", "kind")

    offers = meeting(offers, asks)
    met = pl.concat([offers, meeting(asks, offers)])
    return met.select("run", first=pl.min("run").over("key")).unique()


def _families(meetings: pl.DataFrame) -> pl.DataFrame:
    """Name each run's family after one of its runs."""
    above: dict[int, int] = {}

    def head(run: int) -> int:
        while (higher := above.setdefault(run, run)) != run:
            above[run] = above[higher]
            run = higher
        return run

    for run, first in meetings.iter_rows():
        above[head(run)] = head(first)
    return pl.DataFrame({"run": list(above), "family": list(map(head, above))}, {"run": pl.UInt64, "family": pl.UInt64})
