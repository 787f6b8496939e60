"""What a crawl asks about the stored claims. Each is a scan of columns, which makes no object for most claims."""

from collections.abc import Collection, Iterable

import polars as pl

from runlake.flows.history.columns import to_bytes, to_text
from runlake.flows.history.records import claim_key
from runlake.flows.history.state import ClaimSummary, State


class StoredClaims:
    """Those at or below these folders, no two of which overlap."""

    def __init__(self, state: State, roots: Collection[str]) -> None:
        # What lies in `a` sorts from `a` to `a\0`, or from `a/` to `a0`.
        ends = [to_bytes(root.rstrip("/")) + end for root in roots for end in (b"", b"\0", b"/", b"0")]
        claims = state.scan_summaries(roots).collect()
        self._claims = claims.filter(pl.Series(sorted(ends)).search_sorted(claims["location"], side="right") % 2 == 1)

    def at(self, locations: Iterable[str]) -> dict[str, ClaimSummary]:
        """Return them by key."""
        found = {}
        for reader, location, source, *rest in self._claims.filter(_is_at(locations)).iter_rows():
            summary = ClaimSummary(reader, to_text(location), to_text(source), *rest)
            found[claim_key(reader, summary.location)] = summary
        return found

    def due(self, now: float) -> list[str]:
        """Return the locations of those that may need reading though their files are as they were."""
        is_due = pl.col("has_unreadable") | (pl.col("read_again_at") <= now)
        is_due = pl.when(pl.col("reading_digest") == "").then(pl.col("present_runs") > 0).otherwise(is_due)
        return list(map(to_text, self._claims.filter(is_due)["location"]))

    def has_unreadable(self) -> bool:
        """Whether a file could not be opened at its last read. Only trying it again can tell if it is free."""
        return not self._claims.filter("has_unreadable", pl.col("reading_digest") != "").is_empty()

    def next_due(self, now: float) -> float | None:
        due: float | None = self._claims.filter(pl.col("read_again_at") > now).select(pl.min("read_again_at")).item()
        return due

    def totals(self) -> list[tuple[str, int, int]]:
        """Return each reader's name, its present runs, and how many of them have an error."""
        return self._claims.group_by("reader").agg(pl.sum("present_runs", "troubled_runs")).sort("reader").rows()


def _is_at(locations: Iterable[str]) -> pl.Expr:
    return pl.col("location").is_in(pl.Series(list(map(to_bytes, locations)), dtype=pl.Binary).implode())
