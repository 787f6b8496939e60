"""Telling Prefect what an ingest did: a summary artifact, and an artifact and events for what newly went wrong."""

from collections.abc import Iterable, Sequence
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from runlake.flows.ingest import IngestResult
from runlake.flows.settings import Settings
from runlake.warehouse import catalog
from runlake.warehouse.escaping import escape_markdown
from runlake.warehouse.store import Warehouse

MOST = 100
"""Rows in an artifact, and events of each kind, for one ingest. The warehouse has them all."""


def announce(settings: Settings, result: IngestResult, before: catalog.Connection | None) -> None:
    """`before` is a connection to the snapshot that the ingest replaced."""
    counts = {name: getattr(result, name) for name in ("runs_read", "runs_unchanged", "runs_failed", "runs_missing")}
    outcome = f"Published snapshot {result.ingest_id}." if result.ingest_id else "Nothing had changed."
    get_run_logger().info("%s %s", outcome, ", ".join(f"{name} {count}" for name, count in counts.items()))
    summary = [outcome, _table(list(counts), [list(counts.values())]), *map(escape_markdown, result.notes)]
    create_markdown_artifact("\n\n".join(summary), key="runlake-summary")
    if result.ingest_id is None:
        return

    resource = {"prefect.resource.id": f"runlake.warehouse.{settings.warehouse.as_posix()}"}
    emit_event("runlake.ingest.published", resource, payload={"ingest_id": result.ingest_id, **counts})
    with catalog.connect(Warehouse(settings.warehouse).current()) as now:
        read = now.execute(f"select run_id from runs where ingest_id = {catalog.literal(result.ingest_id)}").fetchall()
        ids = ", ".join(["null", *(catalog.literal(run_id) for (run_id,) in read)])
        for kind, key, query, identity in (
            (
                "problem",
                "runlake-problems",
                "select severity, source, path, line, code, message, run_id from problems where severity <> 'info'",
                5,
            ),
            (
                "health",
                "runlake-health",
                f"select finding, run_id, name, detail from run_health where run_id in ({ids})",
                2,
            ),
        ):
            # A finding is new by its first columns: its wording changes as a run grows.
            old = {row[:identity] for row in before.execute(query).fetchall()} if before else set()
            rows = [row for row in now.execute(f"{query} order by all").fetchall() if row[:identity] not in old]
            names = [column[0] for column in now.description or ()]
            if rows:
                more = f"\n\nAnd {len(rows) - MOST} more." if len(rows) > MOST else ""
                create_markdown_artifact(_table(names, rows[:MOST]) + more, key=key)
            for row in rows[:MOST]:
                emit_event(
                    f"runlake.{kind}.{row[0].replace(' ', '_')}", resource, payload=dict(zip(names, row, strict=True))
                )


def _table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [
        names,
        ["---"] * len(names),
        *(["" if v is None else escape_markdown(str(v)) for v in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
