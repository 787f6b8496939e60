"""Records as the columns of the state's two tables, and back.

What an ingest searches by has a column of its own. What only a loaded record needs is JSON text. Locations are bytes,
since a file's name need not be UTF-8.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from runlake.flows.history.likeness import link_keys
from runlake.flows.history.records import (
    COUNTED_TABLES,
    ClaimRecord,
    Course,
    KnownFile,
    RunRecord,
    SaveTime,
    SeriesDigest,
    claim_key,
    count_errors,
)
from runlake.transforms import frames
from runlake.transforms.model.settings import Setting
from runlake.warehouse.schema.tables import RUNS
from runlake.warehouse.snapshot.parquet import arrow_schema

_PROBLEMS = pa.list_(pa.struct(list(arrow_schema("problems"))))
_CLAIMS = pa.schema(
    {
        "location": pa.binary(),
        "reader": pa.string(),
        "source": pa.binary(),
        "files_digest": pa.string(),
        "reading_digest": pa.string(),
        "software": pa.string(),
        "read_again_at": pa.float64(),
        "has_unreadable": pa.bool_(),
        "present_runs": pa.int64(),
        "troubled_runs": pa.int64(),
        "files": pa.string(),
        "resume_state": pa.string(),
        "problems": _PROBLEMS,
    }
)
_BESIDE_RUNS = pa.schema(
    {
        "location": pa.binary(),
        "reader": pa.string(),
        **dict.fromkeys(("offered_keys", "offered_kinds", "asked_keys", "asked_kinds"), pa.list_(pa.uint64())),
        **dict.fromkeys(COUNTED_TABLES, pa.int64()),
        "rule_count": pa.int64(),
        "has_kept_rows": pa.bool_(),
        "parent": pa.string(),
        "fingerprints": pa.string(),
        "digest": pa.string(),
        "saves": pa.string(),
        "course": pa.string(),
        "as_read": pa.string(),
        "is_tracker_copy": pa.bool_(),
        "event_names": pa.list_(pa.int64()),
        "gained_settings": pa.string(),
        "problems": _PROBLEMS,
    }
)
"""What the state has of a run besides the columns of `runs`."""


KEY = ["location", "reader"]
"""The columns that name a claim, in both tables."""


class Edit(NamedTuple):
    """Rows of the state's two tables, and the claims whose stored rows they replace."""

    dropped: pl.DataFrame
    claims: pl.DataFrame
    runs: pl.DataFrame


def edit_of(claims: Mapping[str, ClaimRecord], runs: Iterable[RunRecord], dropped: Iterable[ClaimRecord]) -> Edit:
    records = list(runs)
    keys = [(to_bytes(claim.location), claim.reader) for claim in (*claims.values(), *dropped)]
    return Edit(
        pl.DataFrame(keys, {"location": pl.Binary, "reader": pl.String}, orient="row"),
        claims_frame(list(claims.values()), by_claim(records)),
        runs_frame(records, claims),
    )


@cache
def no_edit() -> Edit:
    return edit_of({}, [], [])


def by_claim(records: Iterable[RunRecord]) -> dict[str, list[RunRecord]]:
    grouped: dict[str, list[RunRecord]] = {}
    for record in records:
        grouped.setdefault(record.claim, []).append(record)
    return grouped


def to_bytes(location: str) -> bytes:
    return location.encode(errors="surrogatepass")


def to_text(location: bytes) -> str:
    return location.decode(errors="surrogatepass")


def claims_frame(claims: Sequence[ClaimRecord], runs: Mapping[str, Sequence[RunRecord]]) -> pl.DataFrame:
    """`runs` are by claim."""
    rows = []
    for claim in claims:
        present = [record for record in runs.get(claim.key, ()) if record.is_present]
        troubled = sum(record.has_errors for record in present) or int(bool(present and count_errors(claim.problems)))
        columns = {
            "location": to_bytes(claim.location),
            "source": to_bytes(claim.source),
            "has_unreadable": any(file.unreadable for file in claim.files),
            "present_runs": len(present),
            "troubled_runs": troubled,
            "files": json.dumps(claim.files),
            "resume_state": json.dumps(claim.resume_state),
        }
        rows.append(vars(claim) | columns)
    return pl.DataFrame(pa.Table.from_pylist(rows, _CLAIMS))


def runs_frame(records: Sequence[RunRecord], claims: Mapping[str, ClaimRecord]) -> pl.DataFrame:
    rows = []
    for record in records:
        claim = claims[record.claim]
        columns = {
            "location": to_bytes(claim.location),
            "reader": claim.reader,
            **link_keys(record, claim.location),
            **{table: record.counts.get(table, 0) for table in COUNTED_TABLES},
            **{
                name: json.dumps(vars(record)[name]) for name in ("parent", "fingerprints", "digest", "saves", "course")
            },
            "as_read": json.dumps(record.as_read),
            "gained_settings": json.dumps(record.gained_settings) if record.gained_settings else None,
        }
        rows.append(vars(record) | columns)
    public = frames.from_records("runs", [record.row for record in records])
    return public.hstack(pl.DataFrame(pa.Table.from_pylist(rows, _BESIDE_RUNS)))


def claim_records(frame: pl.DataFrame) -> Iterator[ClaimRecord]:
    for row in frame.drop("has_unreadable", "present_runs", "troubled_runs").iter_rows(named=True):
        decoded: dict[str, Any] = {
            "location": to_text(row["location"]),
            "source": to_text(row["source"]),
            "files": [KnownFile(*file) for file in json.loads(row["files"])],
            "resume_state": json.loads(row["resume_state"]),
        }
        yield ClaimRecord(**row | decoded)


def run_records(frame: pl.DataFrame) -> Iterator[RunRecord]:
    for row in frames.with_epoch_seconds(frame).iter_rows(named=True):
        digest, course = json.loads(row["digest"]), json.loads(row["course"])
        yield RunRecord(
            row={column.name: row[column.name] for column in RUNS.columns},
            claim=claim_key(row["reader"], to_text(row["location"])),
            fingerprints=json.loads(row["fingerprints"]),
            counts={table: row[table] for table in COUNTED_TABLES},
            digest=digest and SeriesDigest(*digest),
            saves=[SaveTime(*save) for save in json.loads(row["saves"])],
            course=course and Course(*course),
            rule_count=row["rule_count"],
            parent=json.loads(row["parent"]),
            as_read=json.loads(row["as_read"]),
            has_kept_rows=row["has_kept_rows"],
            problems=row["problems"],
            is_tracker_copy=row["is_tracker_copy"],
            event_names=row["event_names"],
            gained_settings=settings_in(row["gained_settings"]),
        )


def settings_in(text: str | None) -> dict[str, Setting]:
    return {key: Setting(*setting) for key, setting in json.loads(text or "{}").items()}
