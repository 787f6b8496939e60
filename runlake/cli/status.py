"""`runlake status`."""

import json
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import click
import msgspec
from rich.filesize import decimal

from runlake.cli.options import interval, warehouse_options, warn
from runlake.core.config import load_settings
from runlake.core.escaping import printable
from runlake.report.status import SourceStatus, Status, read_status
from runlake.report.text.output import print_table
from runlake.warehouse.snapshot.source import Source
from runlake.warehouse.snapshot.store import FORMAT

SHOWN = 10
"""Of each list, apart from watched sources that fail. JSON has them all."""

_FAULTS = {
    "gone": "gone",
    "unreadable": "unreadable",
    "unchecked": "never checked",
    "overdue": "not checked within --max-age",
}


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--max-age", type=interval, metavar="INTERVAL", help="The longest time since a check, such as 1h.")
@click.option("--format", "form", type=click.Choice(["table", "json"]), default="table", show_default=True)
@warehouse_options
def status(
    paths: tuple[str, ...], max_age: timedelta | None, form: str, warehouse: str | None, config: str | None
) -> None:
    """Show whether the sources are there and are being checked.

    It watches each PATH, else the sources in runlake.toml, else all that were ever ingested. Exit status 3 means that
    one of them is gone, is unreadable, or was not checked in time.
    """
    settings = load_settings(paths, warehouse, config)
    snapshot = Source(settings.warehouse, None, warn).snapshot()
    found = read_status(snapshot, settings.sources, max_age.total_seconds() if max_age else None)
    if form == "json":
        print(json.dumps(msgspec.to_builtins(found), indent=1))
    else:
        _print_lines(_heading(found))
        print_table(("state", "last check", "runs", "missing", "source"), map(_source_row, _shown(found.sources)))
        _print_lines(_details(found, is_guess=not settings.sources))
    if not found.healthy:
        sys.exit(3)


def _print_lines(lines: Iterator[str]) -> None:
    for line in lines:
        print(printable(line))


def _heading(found: Status) -> Iterator[str]:
    failing = [source.state for source in found.sources if source.is_failing]
    faults = [
        f"{_count(failing.count(state), 'source')} {words}" for state, words in _FAULTS.items() if state in failing
    ]
    yield "Healthy." if found.healthy else f"Not healthy: {', '.join(faults) or 'no source is being checked'}."
    upgrade = f" (the next ingest upgrades it to {FORMAT})" if found.format < FORMAT else ""
    yield f"{found.warehouse}: {_count(found.runs, 'run')}, {decimal(found.bytes)}, format {found.format}{upgrade}"
    yield ""


def _shown(sources: list[SourceStatus]) -> list[SourceStatus]:
    return sources[: sum(source.is_failing for source in sources) + SHOWN]


def _source_row(source: SourceStatus) -> tuple[str, str, int, int, str]:
    checked = _ago(source.checked_at) if source.checked_at else "never" if source.state == "unchecked" else "unknown"
    state = source.state if source.watched else f"{source.state} (not watched)"
    return state, checked, source.present_runs, source.missing_runs, source.source


def _details(found: Status, is_guess: bool) -> Iterator[str]:
    yield from _more(len(found.sources) - len(_shown(found.sources)))
    for source in found.sources:
        if source.watched and source.state == "empty" and source.missing_runs:
            yield f"All runs of {source.source} are missing. If it is a mount point, is its disk mounted?"
    if is_guess and not found.healthy and len(found.sources) > 1:
        yield "To watch only some sources, name them, or list them as `sources` in runlake.toml."
    yield ""
    yield f"Standing errors: {len(found.errors) or 'none'}"
    for error in found.errors[:SHOWN]:
        yield f"  {error.location}{'' if error.line is None else f':{error.line}'}: {error.message}"
    yield from _more(len(found.errors) - SHOWN)
    yield f"Live runs at the last check: {len(found.live_runs) or 'none'}"
    for run in found.live_runs[:SHOWN]:
        yield f"  {run.run_id}  {run.name}{'' if run.total_steps is None else f', at {run.total_steps:,} steps'}"
    yield from _more(len(found.live_runs) - SHOWN)


def _more(hidden: int) -> Iterator[str]:
    if hidden > 0:
        yield f"  and {hidden:,} more, which --format json lists"


def _ago(moment: datetime) -> str:
    seconds = max(0, int((datetime.now(UTC) - moment).total_seconds()))
    for unit, length in (("days", 86400), ("hours", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit} ago"
    return f"{seconds} s ago"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
