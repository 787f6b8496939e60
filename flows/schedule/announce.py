"""Telling Prefect what an ingest did: a summary artifact, and an artifact and events for what newly went wrong.

Users hang notifications on the names of these events and artifacts, which docs/schedule.md lists.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple

import duckdb
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from runlake.core.config import Settings
from runlake.core.escaping import escape_markdown, markdown_row
from runlake.flows.ingest import IngestResult
from runlake.warehouse import catalog
from runlake.warehouse.snapshot.store import Warehouse

MOST = 100
"""Rows in an artifact, and events of each kind, for one ingest. The warehouse has them all."""


class _Kind(NamedTuple):
    event: str
    """Followed, in an event's name, by the value of the query's first column."""
    artifact: str
    identity: tuple[str, ...]
    """The columns that make a row new. Wording and line numbers change as a run grows."""
    query: str


_KINDS = (
    _Kind(
        "runlake.problem",
        "runlake-problems",
        ("severity", "source", "path", "code", "run_id"),
        "select severity, source, path, line, code, message, run_id from problems where severity <> 'info'",
    ),
    _Kind(
        "runlake.health",
        "runlake-health",
        ("finding", "run_id"),
        # Every training starts without a reward, and many with a flat one: these two wait until it has ended.
        """select finding, run_id, name, environment, algorithm, detail from run_health
        where run_id in ({read}) and not (
            finding in ('no_reward', 'constant_reward') and run_id in (select run_id from runs where status = 'running')
        )""",
    ),
)


def replaced_snapshot(settings: Settings) -> AbstractContextManager[catalog.Connection | None]:
    """Hold the latest snapshot open, so that the ingest does not remove it before the two are compared."""
    if previous := Warehouse(settings.warehouse).latest():
        with suppress(duckdb.Error):  # a damaged snapshot must not stop the ingest that repairs it
            return catalog.connect(previous)
    return nullcontext()


def announce(settings: Settings, result: IngestResult, before: catalog.Connection | None) -> None:
    counts = {name: getattr(result, name) for name in ("runs_read", "runs_unchanged", "runs_failed", "runs_missing")}
    outcome = f"Published snapshot {result.ingest_id}." if result.ingest_id else "Nothing had changed."
    get_run_logger().info("%s %s", outcome, ", ".join(f"{name} {count}" for name, count in counts.items()))
    summary = [outcome, _table([counts]), *map(escape_markdown, result.notes[:MOST])]
    create_markdown_artifact("\n\n".join(summary), key="runlake-summary")
    if result.ingest_id is None:
        return

    resource = {
        "prefect.resource.id": f"runlake.warehouse.{settings.warehouse.as_posix()}",
        "prefect.resource.name": settings.warehouse.name,
    }
    emit_event("runlake.ingest.published", resource, payload={"ingest_id": result.ingest_id, **counts})
    with catalog.connect(Warehouse(settings.warehouse).current()) as now:
        read = now.execute("select run_id from runs where ingest_id = " + catalog.literal(result.ingest_id)).fetchall()
        ids = ", ".join(["null", *(catalog.literal(run_id) for (run_id,) in read)])
        for kind in _KINDS:
            rows = _new_rows(kind.query.format(read=ids), kind.identity, before, now)
            if rows:
                more = f"\n\nAnd {len(rows) - MOST} more." if len(rows) > MOST else ""
                create_markdown_artifact(_table(rows[:MOST]) + more, key=kind.artifact)
            for row in rows[:MOST]:
                emit_event(f"{kind.event}.{next(iter(row.values()))}", resource, payload=row)


def _new_rows(
    query: str, identity: Sequence[str], before: catalog.Connection | None, now: catalog.Connection
) -> list[dict[str, Any]]:
    """Return one row for each identity that the query gives now and did not give before."""
    seen = set()
    if before:
        with suppress(duckdb.Error):
            seen = set(before.execute(f"select {', '.join(identity)} from ({query})").fetchall())
    found = now.sql(f"select distinct on ({', '.join(identity)}) * from ({query}) order by all")
    rows = [dict(zip(found.columns, values, strict=True)) for values in found.fetchall()]
    return [row for row in rows if tuple(row[name] for name in identity) not in seen]


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(map(markdown_row, lines))
