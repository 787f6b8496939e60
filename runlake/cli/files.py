"""The commands that write files: a report, or an export for BI tools."""

from pathlib import Path

import click

from runlake.cli.options import reading_options
from runlake.core.escaping import printable
from runlake.warehouse.export import write
from runlake.warehouse.snapshot.source import Source


@click.command()
@click.option("--output", "-o", required=True, type=Path, metavar="FILE", help="An .html file.")
@reading_options
def report(output: Path, source: Source) -> None:
    """Write one HTML file that works offline.

    It is the page of `runlake watch`, with its data inside: curves, the leaderboard, runs, their history and health.
    """
    from runlake.report.page.write import write_report

    with source.connect() as connection:
        write_report(connection, output)
    click.echo(printable(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)"))


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--format", "form", type=click.Choice(write.FORMS), default="parquet", show_default=True)
@reading_options
def export(folder: str, form: str, source: Source) -> None:
    """Write each table and view as one flat file, for BI tools or Excel.

    DIR is a folder, or a URL such as s3://bucket/prefix. Run it again to refresh the files: only runlake's own are
    replaced. The exit status is 3 if a view failed and all else was written.
    """
    snapshot = source.snapshot_for_todays_views()
    result = write.export(snapshot, folder, form)
    for kind, lines in (("Warning", result.warnings), ("Error", result.failures)):
        for line in lines:
            click.echo(f"{kind}: {printable(line)}", err=True)
    state = "Exported" if result.changed else "Up to date:"
    rows = sum(result.rows.values())
    click.echo(f"{state} {len(result.rows)} files with {rows:,} rows, from snapshot {snapshot.id}.")
    if result.failures:
        raise SystemExit(3)
