"""`runlake ingest`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from runlake.api import run_ingest
from runlake.cli.interrupts import ending_promptly
from runlake.cli.options import warehouse_options, workers_option
from runlake.core.config import load_settings
from runlake.core.escaping import printable, shell_word
from runlake.warehouse.snapshot.store import Warehouse

if TYPE_CHECKING:
    from runlake.flows.caller import IngestResult, Observer
    from runlake.flows.history.records import ProblemRow

SHOWN_PROBLEMS = 20


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@click.option("--prefect", is_flag=True, help="Run as a Prefect flow, on a temporary server if none is configured.")
@workers_option
@click.option("--dask", metavar="ADDRESS", help="Read on the Dask cluster whose scheduler is here.")
@click.option("--repair", is_flag=True, help="Check every stored file, and read the runs of damaged ones again.")
@warehouse_options
def ingest(paths: tuple[str, ...], warehouse: str | None, config: str | None, **how: Any) -> None:
    """Read new and changed runs into the warehouse.

    PATH is a folder, a file or a URL; with none, the sources in runlake.toml are read. Exit status 3 means that the
    result was published, but a file could not be read.
    """
    settings = load_settings(paths, warehouse, config)
    if not settings.sources and not Warehouse(settings.warehouse).latest():
        raise click.UsageError("Name a PATH, or list `sources` in runlake.toml.")
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # the server still gets the log
    with ending_promptly(bool(how["prefect"] or how["dask"])), terminal_observer() as observer:
        result = run_ingest(settings, observer, **how)
    where = "".join(
        f" {flag} {shell_word(value)}" for flag, value in (("-w", warehouse), ("--config", config)) if value
    )
    for line in summary(result, where, bool(settings.sources)):
        click.echo(printable(line))
    if result.has_errors:
        sys.exit(3)


@contextmanager
def terminal_observer() -> "Iterator[Observer]":
    from runlake.flows.caller import Observer

    class Speaking(Observer):
        def say(self, message: str) -> None:
            click.echo(printable(message), err=True)

    if not sys.stderr.isatty():
        yield Speaking()
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Looking for runs", total=None)

        class Showing(Observer):
            def say(self, message: str) -> None:
                bar.console.print(printable(message), markup=False, highlight=False, emoji=False)

            def progress(self, done: int, total: int) -> None:
                bar.update(task, description="Reading" if done < total else "Publishing", completed=done, total=total)

        yield Showing()


def summary(result: "IngestResult", where: str, looked: bool) -> Iterator[str]:
    yield from result.notes
    if result.frameworks:
        found = ", ".join(f"{count} {name}" for name, count in result.frameworks.items())
        total = result.runs_read + result.runs_unchanged
        yield f"Found {_runs(total)} ({found}): {result.runs_read} read, {result.runs_unchanged} unchanged."
    elif not looked:
        yield "No PATH was given and runlake.toml lists no sources, so only the views were checked."
    elif not result.runs_missing:
        from runlake.transforms.readers import registry

        yield "No runs were found. runlake looked for:"
        yield from (f"  {name:<12} {reader.looks_for}".rstrip() for name, reader in registry().readers.items())
    if result.runs_missing:
        yield f"Gone from disk, and kept as 'missing': {_runs(result.runs_missing)}."
    worth_a_line = [row for row in result.problems if row["severity"] != "info" or row["code"] == "being_written"]
    problems = sorted(worth_a_line, key=lambda row: row["severity"] != "error")
    lines = list(dict.fromkeys(map(problem_line, problems)))
    if result.runs_failed:
        yield f"Something could not be read in {_runs(result.runs_failed)}:"
    yield from lines[:SHOWN_PROBLEMS]
    if len(lines) > SHOWN_PROBLEMS:
        yield f'  and {len(lines) - SHOWN_PROBLEMS} more: runlake sql "from problems"{where}'
    yield from result.advice
    yield f"Published {result.snapshot}" if result.ingest_id else "Nothing has changed, so nothing was published."
    if result.frameworks:
        query = "select environment, algorithm, variant, run_count, reward_mean, caveat from leaderboard"
        yield f'Try: runlake sql "{query}"{where}'


def _runs(count: int) -> str:
    return f"{count} run{'' if count == 1 else 's'}"


def problem_line(row: "ProblemRow") -> str:
    place = row["source"] if row["path"] == "." else row["path"]
    return f"  {row['severity']}: {place}{'' if row['line'] is None else ':' + str(row['line'])}: {row['message']}"
