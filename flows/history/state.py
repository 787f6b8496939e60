"""What one ingest leaves for the next: which files gave which runs. `runs` and `problems` are written from it.

The state is two tables, of claims and of runs, cut into pages by location. An ingest scans a few columns to see what
changed, loads those claims as records, and writes only the pages in which a record then differs.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from runlake.core.errors import RunlakeError
from runlake.core.paths import upwards
from runlake.flows.history import columns
from runlake.flows.history.columns import to_bytes, to_text
from runlake.flows.history.records import (
    COUNTED_TABLES,
    UNKNOWN_START,
    ClaimRecord,
    KnownFile,
    ProblemRow,
    RunRecord,
    claim_key,
)
from runlake.transforms.frames import with_epoch_seconds
from runlake.warehouse.snapshot.store import STATE_CLAIMS, STATE_RUNS, Part, Snapshot

PAGE_CLAIMS = 2048
"""A page that has more than twice this many claims is cut into pages of this many."""


@dataclass
class Page:
    """The claims from one location up to the next page's first, with their runs."""

    start: bytes
    parts: dict[str, Part] = field(default_factory=dict)
    """Its sound part of each table: the state's two, `runs` and `problems`."""
    damaged: bool = False

    @property
    def is_readable(self) -> bool:
        return STATE_CLAIMS in self.parts and STATE_RUNS in self.parts


class PageContent(NamedTuple):
    start: bytes
    claims: pl.DataFrame
    runs: pl.DataFrame


class ClaimSummary(NamedTuple):
    """Enough of a claim to tell whether it must be read again."""

    reader: str
    location: str
    source: str
    files_digest: str
    reading_digest: str
    read_again_at: float | None
    has_unreadable: bool
    present_runs: int
    troubled_runs: int


class State:
    """`claims` and `runs` hold the records at the locations that were loaded, and the new ones."""

    def __init__(self, snapshot: Snapshot | None = None, damaged: Collection[str] = ()) -> None:
        """`damaged` are the paths of the snapshot's parts that must not be read."""
        self.claims: dict[str, ClaimRecord] = {}
        self.runs: dict[str, RunRecord] = {}
        self.problems: list[ProblemRow] = []
        """Those that concern no claim."""
        self._folder = snapshot.path if snapshot else Path()
        self._loaded: set[bytes] = set()
        pages = {b"": Page(b"")}
        for part in (*snapshot.parts, *snapshot.state_parts) if snapshot else ():
            if part.page is not None:
                page = pages.setdefault(to_bytes(part.page), Page(to_bytes(part.page)))
                page.damaged |= part.path in damaged
                if part.path not in damaged:
                    page.parts[part.table] = part
            elif part.table == "problems" and part.path not in damaged:
                self.problems += self._read(part).to_dicts()  # type: ignore[arg-type]
            elif part.table == "runs" and part.path not in damaged:  # a rebuilt manifest knows no pages
                self.stand_in(self._read(part))
        self._starts = sorted(pages)
        self._pages = [pages[start] for start in self._starts]
        for page in self._pages:
            if page.damaged and not page.is_readable:
                self._rebuild(page)

    @property
    def has_stored_runs(self) -> bool:
        return any(page.is_readable and page.parts[STATE_RUNS].rows for page in self._pages)

    def summaries(self, scope: Collection[str]) -> dict[str, ClaimSummary]:
        """Return, by key, at least the stored claims that lie at, below or above these locations."""
        wanted = {self._page_at(to_bytes(above)) for location in scope for above in upwards(location)}
        for location in map(to_bytes, scope):
            wanted.update(range(self._page_at(location), self._page_at(location.rstrip(b"/") + b"/\xff") + 1))
        rebuilt = columns.claims_frame(list(self.claims.values()), self.runs_by_claim())
        stored = self._scan(STATE_CLAIMS, wanted).select(ClaimSummary._fields).collect()
        found = {}
        for reader, location, source, *rest in (*stored.iter_rows(), *rebuilt.select(stored.columns).iter_rows()):
            summary = ClaimSummary(reader, to_text(location), to_text(source), *rest)
            found[claim_key(reader, summary.location)] = summary
        return found

    def load(self, locations: Iterable[str]) -> None:
        """Make records of the stored claims at these locations, and of their runs."""
        wanted = set(map(to_bytes, locations)) - self._loaded
        self._loaded |= wanted
        pages = {number for number in map(self._page_at, wanted) if self._pages[number].is_readable}
        if pages:
            is_wanted = pl.col("location").is_in(list(wanted))
            for claim in columns.claim_records(self._scan(STATE_CLAIMS, pages).filter(is_wanted).collect()):
                self.claims[claim.key] = claim
            for record in columns.run_records(self._scan(STATE_RUNS, pages).filter(is_wanted).collect()):
                self.runs[record.run_id] = record

    def load_runs(self, condition: pl.Expr) -> None:
        """Load each location that has a stored run which meets the condition."""
        locations = self.scan_runs().filter(condition).select("location").unique().collect()
        self.load(map(to_text, locations["location"]))

    def scan_runs(self) -> pl.LazyFrame:
        """The runs as they are stored, whatever has become of their records since."""
        return self._scan(STATE_RUNS, range(len(self._pages)))

    def known_file(self, location: str) -> KnownFile | None:
        """Return what the claim at or above a file knew of it."""
        above = set(upwards(location))
        self.load(above)
        claims = (claim for claim in self.claims.values() if claim.location in above)
        return next((file for claim in claims for file in claim.files if file.location == location), None)

    def runs_by_claim(self) -> dict[str, list[RunRecord]]:
        grouped: dict[str, list[RunRecord]] = {}
        for record in self.runs.values():
            grouped.setdefault(record.claim, []).append(record)
        return grouped

    def stand_in(self, runs: pl.DataFrame) -> None:
        """Make records from rows of `runs` alone. Their files are unknown, so any of their rows may need keeping."""
        for row in with_epoch_seconds(runs).iter_rows(named=True):
            location = row["source"] if row["path"] == "." else f"{row['source'].rstrip('/')}/{row['path']}"
            claim = ClaimRecord(row["framework"], location, row["source"])
            counts = dict.fromkeys(COUNTED_TABLES, int(row["status"] != "empty"))
            self.claims[claim.key] = claim
            self.runs[row["run_id"]] = RunRecord(row, claim.key, [UNKNOWN_START], counts, has_kept_rows=True)

    def next_pages(self) -> Iterator[Page | PageContent]:
        """Yield each page that can stay as it is, and the content of each one that must be written."""
        runs = self.runs_by_claim()
        claims_in: dict[int, list[ClaimRecord]] = {}
        for claim in self.claims.values():
            claims_in.setdefault(self._page_at(to_bytes(claim.location)), []).append(claim)
        loaded_in: dict[int, list[bytes]] = {}
        for location in self._loaded:
            loaded_in.setdefault(self._page_at(location), []).append(location)
        for number, page in enumerate(self._pages):
            if page.parts and not page.damaged and number not in claims_in and number not in loaded_in:
                yield page
                continue
            claims = claims_in.get(number, [])
            records = [record for claim in claims for record in runs.get(claim.key, ())]
            old_claims, old_runs = (self._scan(table, [number]).collect() for table in (STATE_CLAIMS, STATE_RUNS))
            untouched = ~pl.col("location").is_in(pl.Series(loaded_in.get(number, []), dtype=pl.Binary).implode())
            new_claims = pl.concat([old_claims.filter(untouched), columns.claims_frame(claims, runs)])
            new_runs = pl.concat([old_runs.filter(untouched), columns.runs_frame(records, self.claims)])
            new = PageContent(page.start, new_claims.sort("location", "reader"), new_runs.sort("location", "run_id"))
            if page.parts and not page.damaged and new.claims.equals(old_claims) and new.runs.equals(old_runs):
                yield page
            elif new.claims.height or number == 0:  # the first page gives empty tables their columns
                yield from _cut(new)

    def _page_at(self, location: bytes) -> int:
        return bisect_right(self._starts, location) - 1

    def _scan(self, table: str, numbers: Iterable[int]) -> pl.LazyFrame:
        pages = (self._pages[number] for number in sorted(numbers))
        if files := [self._folder / page.parts[table].path for page in pages if page.is_readable]:
            return pl.scan_parquet(files, glob=False, hive_partitioning=False)
        return (columns.claims_frame([], {}) if table == STATE_CLAIMS else columns.runs_frame([], {})).lazy()

    def _read(self, part: Part) -> pl.DataFrame:
        return pl.read_parquet(self._folder / part.path, glob=False, hive_partitioning=False)

    def _rebuild(self, page: Page) -> None:
        """Stand in for a damaged page with what its part of `runs` knows. Its claims are then read again."""
        part = page.parts.get("runs") or page.parts.get(STATE_RUNS)
        if part is None:
            raise RunlakeError(f"Both lists of some runs are damaged in {self._folder}. Restore it from a backup.")
        self.stand_in(self._read(part))


def _cut(content: PageContent) -> Iterator[PageContent]:
    if content.claims.height <= 2 * PAGE_CLAIMS:
        yield content
        return
    starts = [content.start, *content.claims["location"].gather_every(PAGE_CLAIMS, PAGE_CLAIMS)]
    for start, end in zip(starts, [*starts[1:], b"\xff"], strict=True):
        inside = pl.col("location").is_between(pl.lit(start), pl.lit(end), closed="left")
        yield PageContent(start, content.claims.filter(inside), content.runs.filter(inside))
