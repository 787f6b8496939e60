"""The commands that look after the warehouse."""

import sys

import click

from runlake.cli.ingest import terminal_observer
from runlake.cli.options import format_option, reading_options, warehouse_options
from runlake.core.config import find_warehouse, load_settings
from runlake.core.errors import RunlakeError
from runlake.core.escaping import printable
from runlake.report.selection import runs_called_exactly
from runlake.report.text.output import print_result, print_rows
from runlake.warehouse import catalog
from runlake.warehouse.catalog import literal
from runlake.warehouse.snapshot import integrity, pins
from runlake.warehouse.snapshot.source import Source
from runlake.warehouse.snapshot.store import Warehouse
from runlake.warehouse.snapshot.tidy import unaccounted

_ROW_COUNTS = ", ".join(
    f"(select count(*) from {table} where run_id = runs.run_id) as {table}"
    for table in ("episodes", "evaluations", "metrics", "checkpoints")
)


@click.command()
@reading_options
def verify(source: Source) -> None:
    """Check the warehouse's checksums, keys and references."""
    snapshot = source.warehouse().current()
    for folder in unaccounted(snapshot):
        click.echo(printable(f"{folder} is kept, since it may hold rows that the latest snapshot lacks."))
    if findings := integrity.verify(snapshot):
        for finding in findings:
            click.echo(printable(finding))
        if source.pin is not None:
            raise RunlakeError(f"The pin is damaged. Restore {snapshot.root} from a backup.")
        raise RunlakeError("The warehouse is damaged. `runlake ingest --repair PATH...` rebuilds it from the sources.")
    rows = sum(part.rows for part in snapshot.parts)
    click.echo(f"Snapshot {snapshot.id} is sound: {len(snapshot.parts)} files, {rows:,} rows.")


@click.command()
@click.argument("names", nargs=-1, metavar="[RUN]...")
@click.option("--missing", is_flag=True, help="All runs that are gone from disk.")
@click.option("--overwritten", is_flag=True, help="All runs whose folder a new training took.")
@click.option("--yes", "-y", is_flag=True, help="Remove them without asking.")
@warehouse_options
def forget(
    names: tuple[str, ...], missing: bool, overwritten: bool, yes: bool, warehouse: str | None, config: str | None
) -> None:
    """Remove runs from the warehouse, after showing which.

    RUN is a run's exact id, name or path, or a folder of runs. Result folders are never touched.
    """
    from runlake.flows.forget import forget as remove

    if not (names or missing or overwritten) or "" in names:
        raise click.UsageError("Name a RUN, or give --missing or --overwritten.")
    flagged = [state for state, flag in (("missing", missing), ("overwritten", overwritten)) if flag]
    lake = Warehouse(find_warehouse(warehouse, config))
    with catalog.connect(lake.current()) as connection:
        named = {run_id for name in names for run_id in runs_called_exactly(connection, name)}
        stored = connection.execute("select run_id, source_state from runs").fetchall()
        states = {run_id: state for run_id, state in stored if run_id in named or state in flagged}
        query = f"""
            select run_id, name, source_state, {_ROW_COUNTS}, path from runs
            where run_id in (select unnest({literal(list(states))}::varchar[]))
            order by path, run_id
        """
        print_result(connection.execute(query), "table")
    if not states:
        return
    if "present" in states.values():
        click.echo("A run that is still on disk comes back at the next ingest, unless runlake.toml excludes it.")
    if pins.every_pin(lake):
        click.echo("Pins keep the runs that they hold.")
    if not yes and not sys.stdin.isatty():
        click.echo(f"Nothing was removed. Add --yes to remove these {len(states)}.")
    elif yes or click.confirm(f"Remove these {len(states)} from the warehouse?"):
        with terminal_observer() as observer:
            remove(load_settings((), warehouse, config), states.keys(), observer)
        click.echo(f"Removed {len(states)}.")


@click.command()
@click.argument("name", required=False)
@click.option("--remove", is_flag=True, help="Remove the pin, with any rows that only it holds.")
@format_option
@warehouse_options
def pin(name: str | None, remove: bool, form: str, warehouse: str | None, config: str | None) -> None:
    """Keep the latest snapshot for good, under a name. With no NAME, list the pins.

    Commands that only read take it as --snapshot NAME.
    """
    if name is None:
        if remove:
            raise click.UsageError("Name the pin to remove.")
        print_rows(pins.Pin._fields, iter(pins.every_pin(Warehouse(find_warehouse(warehouse, config)))), form)
        return

    from runlake.flows import pin as pinning

    settings = load_settings((), warehouse, config)
    with terminal_observer() as observer:
        if remove:
            pinning.unpin(settings, name, observer)
            done = f"Removed the pin {name}."
        else:
            done = f"Pinned snapshot {pinning.pin(settings, name, observer).id} as {name}."
    click.echo(printable(done))
