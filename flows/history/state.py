"""What one ingest leaves for the next: which files gave which runs. `runs` and `problems` are written from it.

The state is two tables, of claims and of runs, cut into pages by location. An ingest scans a few columns to see what
changed, and loads those claims as records. What is read comes back as columns. These are merged into their pages, a
few thousand runs at a time, and only the pages that then differ are written.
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
from runlake.flows.history.columns import KEY, Edit, to_bytes, to_text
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
from runlake.warehouse.snapshot.parquet import write_state_part
from runlake.warehouse.snapshot.store import STATE_CLAIMS, STATE_RUNS, Part, Snapshot

PAGE_RUNS = 1024
"""A page that has more than twice this many runs is cut into pages of about this many. A location is never cut."""
HELD_RUNS = 16384
"""Edits wait in memory until they have this many runs or claims."""


@dataclass
class Page:
    """The claims from one location up to the next page's first, with their runs."""

    start: bytes
    parts: dict[str, Part] = field(default_factory=dict)
    """Its sound part of each table: the state's two, `runs` and `problems`."""
    damaged: bool = False
    is_new: bool = False
    """Whether this change wrote it. It then has only the state's two parts."""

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
    """`claims` and `runs` hold the records at the locations that were loaded, until they are replaced or saved."""

    def __init__(self, snapshot: Snapshot | None = None, damaged: Collection[str] = ()) -> None:
        """`damaged` are the paths of the snapshot's parts that must not be read."""
        self.claims: dict[str, ClaimRecord] = {}
        self.runs: dict[str, RunRecord] = {}
        self.problems: list[ProblemRow] = []
        """Those that concern no claim."""
        self.outdated_summaries: set[str] = set()
        """The runs whose summaries this change must make again from their points."""
        self._folder = snapshot.path if snapshot else Path()
        self._staging = Path()
        self._loaded: set[bytes] = set()
        self._lent: dict[str, ClaimRecord] = {}
        """The claims that were made records. Their stored rows count no more."""
        self._edits: list[Edit] = []
        self._amended: list[pl.DataFrame] = []
        self._changed_ids: list[pl.Series] = []
        self._former: list[Page] = []
        """The snapshot's pages that were replaced."""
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
        self.pages = [pages[start] for start in self._starts]
        for page in self.pages:
            if page.damaged and not page.is_readable:
                self._rebuild(page)

    @property
    def run_count(self) -> int:
        return sum(page.parts[STATE_RUNS].rows for page in self.pages if page.is_readable)

    def scan_summaries(self, scope: Collection[str]) -> pl.LazyFrame:
        """The columns of ClaimSummary, for at least the stored claims that lie at, below or above these locations."""
        wanted = {self._page_at(to_bytes(above)) for location in scope for above in upwards(location)}
        for location in map(to_bytes, scope):
            wanted.update(range(self._page_at(location), self._page_at(location.rstrip(b"/") + b"/\xff") + 1))
        stored = self._scan(STATE_CLAIMS, self._numbered(wanted)).select(ClaimSummary._fields)
        if not self.claims:
            return stored
        rebuilt = columns.claims_frame(list(self.claims.values()), self.runs_by_claim())
        both = pl.concat([stored, rebuilt.lazy().select(ClaimSummary._fields)])
        return both.unique(["location", "reader"], keep="last", maintain_order=True)

    def summaries(self, scope: Collection[str]) -> dict[str, ClaimSummary]:
        """Return the same by key."""
        found = {}
        for reader, location, source, *rest in self.scan_summaries(scope).collect().iter_rows():
            summary = ClaimSummary(reader, to_text(location), to_text(source), *rest)
            found[claim_key(reader, summary.location)] = summary
        return found

    def load(self, locations: Iterable[str]) -> None:
        """Make records of the stored claims at these locations, and of their runs."""
        wanted = set(map(to_bytes, locations)) - self._loaded
        if pages := [page for page in self._numbered(map(self._page_at, wanted)) if page.is_readable]:
            self._loaded |= wanted
            is_wanted = pl.col("location").is_in(list(wanted))
            for claim in columns.claim_records(self._scan(STATE_CLAIMS, pages).filter(is_wanted).collect()):
                self.claims[claim.key] = self._lent[claim.key] = claim
            for record in columns.run_records(self._scan(STATE_RUNS, pages).filter(is_wanted).collect()):
                self.runs[record.run_id] = record

    def load_runs(self, condition: pl.Expr) -> None:
        """Load each location that has a stored run which meets the condition."""
        locations = self.scan_runs().filter(condition).select("location").unique().collect()
        self.load(map(to_text, locations["location"]))

    def scan_runs(self) -> pl.LazyFrame:
        """The runs as the pages have them, whatever has become of their records since."""
        return self._scan(STATE_RUNS, self.pages)

    def scan_changed_runs(self) -> pl.LazyFrame:
        """The runs of the pages that this change wrote."""
        return self._scan(STATE_RUNS, [page for page in self.pages if page.is_new])

    def scan_former_runs(self) -> pl.LazyFrame:
        """The runs of the pages that this change replaced."""
        return self._scan(STATE_RUNS, self._former)

    def changed_run_ids(self) -> pl.Series:
        """Of the runs that were added, replaced or removed, as far as that is saved."""
        return pl.concat([pl.Series(dtype=pl.String), *self._changed_ids])

    def excerpt(self, members: pl.DataFrame) -> "State":
        """Return records of the runs with these ids and locations. Their claims say only where they are."""
        runs = self._scan(STATE_RUNS, self._numbered(self._by_page(members)))
        rows = runs.filter(pl.col("run_id").is_in(members["run_id"].implode())).collect()
        excerpt = State()
        excerpt.runs = {record.run_id: record for record in columns.run_records(rows)}
        claims = (ClaimRecord(reader, to_text(location), "") for location, reader in rows.select(KEY).iter_rows())
        excerpt.claims = {claim.key: claim for claim in claims}
        return excerpt

    def known_file(self, location: str) -> KnownFile | None:
        """Return what the claim at or above a file knew of it."""
        above = set(upwards(location))
        self.load(above)
        claims = (claim for claim in self.claims.values() if claim.location in above)
        return next((file for claim in claims for file in claim.files if file.location == location), None)

    def runs_by_claim(self) -> dict[str, list[RunRecord]]:
        return columns.by_claim(self.runs.values())

    def stand_in(self, runs: pl.DataFrame) -> None:
        """Make records from rows of `runs` alone. Their files are unknown, so any of their rows may need keeping."""
        self._changed_ids.append(runs["run_id"])
        for row in with_epoch_seconds(runs).iter_rows(named=True):
            location = row["source"] if row["path"] == "." else f"{row['source'].rstrip('/')}/{row['path']}"
            claim = ClaimRecord(row["framework"], location, row["source"])
            counts = dict.fromkeys(COUNTED_TABLES, int(row["status"] != "empty"))
            self.claims[claim.key] = claim
            self.runs[row["run_id"]] = RunRecord(row, claim.key, [UNKNOWN_START], counts, has_kept_rows=True)

    def replace(self, edit: Edit, staging: Path) -> None:
        """Take in what was read."""
        self._edits.append(edit)
        if sum(max(edit.runs.height, edit.claims.height) for edit in self._edits) >= HELD_RUNS:
            self._drop_replaced_records()
            self._merge(staging)

    def amend(self, runs: pl.DataFrame, staging: Path) -> None:
        """Replace the rows of some saved runs."""
        self._amended.append(runs)
        if sum(map(len, self._amended)) >= HELD_RUNS:
            self._merge(staging)

    def save(self, staging: Path) -> None:
        """Bring the pages up to date with all edits and records. No record is left."""
        self._drop_replaced_records()
        if self.claims or self._lent:
            self._edits.append(columns.edit_of(self.claims, self.runs.values(), self._lent.values()))
        self.claims, self.runs, self._lent, self._loaded = {}, {}, {}, set()
        self._merge(staging, also=[number for number, page in enumerate(self.pages) if not page.is_readable])

    def scan_page(self, page: Page, table: str) -> pl.LazyFrame:
        return self._scan(table, [page])

    def _drop_replaced_records(self) -> None:
        if self.claims or self._lent:
            rows = (row for edit in self._edits for row in edit.dropped.iter_rows())
            for key in (claim_key(reader, to_text(location)) for location, reader in rows):
                self.claims.pop(key, None)
                self._lent.pop(key, None)
            self.runs = {run_id: record for run_id, record in self.runs.items() if record.claim in self.claims}

    def _merge(self, staging: Path, also: Iterable[int] = ()) -> None:
        """Rewrite the pages that the waiting rows belong to, and `also` those with these numbers."""
        self._staging = staging
        nothing = columns.no_edit()
        edits = [self._by_page(pl.concat(frames)) for frames in zip(nothing, *self._edits, strict=True)]
        amended = self._by_page(pl.concat([nothing.runs, *self._amended]))
        self._edits, self._amended = [], []
        for number in sorted({*edits[0], *amended, *also}, reverse=True):  # backwards, as a page may become several
            edit = Edit(*(by_page.get(number, empty) for by_page, empty in zip(edits, nothing, strict=True)))
            self.pages[number : number + 1] = self._merged(self.pages[number], edit, amended.get(number, nothing.runs))
        self._starts = [page.start for page in self.pages]

    def _merged(self, page: Page, edit: Edit, amended: pl.DataFrame) -> list[Page]:
        old_claims, old_runs = (self.scan_page(page, table).collect() for table in (STATE_CLAIMS, STATE_RUNS))
        leaving = old_runs.select("run_id", *KEY).join(edit.dropped, on=KEY, how="semi")["run_id"]
        self._changed_ids += [leaving, edit.runs["run_id"]]
        staying = old_runs.filter(~pl.col("run_id").is_in(pl.concat([leaving, amended["run_id"]]).implode()))
        runs = pl.concat([staying, edit.runs, amended]).sort("location", "run_id")
        claims = pl.concat([old_claims.join(edit.dropped, on=KEY, how="anti"), edit.claims]).sort(KEY)
        if page.is_readable and claims.equals(old_claims) and runs.equals(old_runs):
            return [page]
        if page.is_new:
            for part in page.parts.values():
                (self._staging / part.name).unlink()
        else:
            self._former.append(page)
        if page.start and claims.is_empty():  # the first page stays, and gives empty tables their columns
            return []
        return [self._write(content) for content in _cut(PageContent(page.start, claims, runs))]

    def _write(self, content: PageContent) -> Page:
        parts = {
            table: write_state_part(self._staging, table, rows.to_arrow())._replace(page=to_text(content.start))
            for table, rows in ((STATE_CLAIMS, content.claims), (STATE_RUNS, content.runs))
        }
        return Page(content.start, parts, is_new=True)

    def _page_at(self, location: bytes) -> int:
        return bisect_right(self._starts, location) - 1

    def _by_page(self, rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
        if rows.is_empty():
            return {}
        numbers = pl.Series(self._starts).search_sorted(rows["location"], side="right") - 1
        pages = rows.with_columns(page=numbers).partition_by("page", as_dict=True, include_key=False)
        return {number: page for (number,), page in pages.items()}

    def _numbered(self, numbers: Iterable[int]) -> list[Page]:
        return [self.pages[number] for number in sorted(set(numbers))]

    def _scan(self, table: str, pages: Iterable[Page]) -> pl.LazyFrame:
        files = [
            self._staging / page.parts[table].name if page.is_new else self._folder / page.parts[table].path
            for page in pages
            if page.is_readable
        ]
        if files:
            return pl.scan_parquet(files, glob=False, hive_partitioning=False)
        return (columns.no_edit().claims if table == STATE_CLAIMS else columns.no_edit().runs).lazy()

    def _read(self, part: Part) -> pl.DataFrame:
        return pl.read_parquet(self._folder / part.path, glob=False, hive_partitioning=False)

    def _rebuild(self, page: Page) -> None:
        """Stand in for a damaged page with what its part of `runs` knows. Its claims are then read again."""
        part = page.parts.get("runs") or page.parts.get(STATE_RUNS)
        if part is None:
            raise RunlakeError(f"Both lists of some runs are damaged in {self._folder}. Restore it from a backup.")
        self.stand_in(self._read(part))


def _cut(content: PageContent) -> Iterator[PageContent]:
    if max(content.claims.height, content.runs.height) <= 2 * PAGE_RUNS:
        yield content
        return
    without_runs = content.claims.join(content.runs, on=KEY, how="anti")
    locations = pl.concat([content.runs["location"], without_runs["location"]]).sort()
    cuts = locations.gather_every(PAGE_RUNS).unique(maintain_order=True)
    starts = [content.start, *cuts[1:]]
    for start, end in zip(starts, [*starts[1:], b"\xff"], strict=True):
        inside = pl.col("location").is_between(pl.lit(start), pl.lit(end), closed="left")
        yield PageContent(start, content.claims.filter(inside), content.runs.filter(inside))
