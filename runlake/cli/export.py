"""The command that hands the warehouse to BI tools and spreadsheets."""

import click

from runlake.cli.options import warehouse_options
from runlake.core.config import find_warehouse
from runlake.core.escaping import printable
from runlake.warehouse.export import write
from runlake.warehouse.snapshot.store import Warehouse


@click.command()
@click.argument("folder", metavar="DIR")
@click.option("--format", "form", type=click.Choice(write.FORMS), default="parquet", show_default=True)
@warehouse_options
def export(folder: str, form: str, warehouse: str | None, config: str | None) -> None:
    """Write each table and view as one flat file, for BI tools or Excel.

    DIR is a folder, or a URL such as s3://bucket/prefix. Run it again to refresh the files: only runlake's own are
    replaced. The exit status is 3 if a view failed and all else was written.
    """
    snapshot = Warehouse(find_warehouse(warehouse, config)).current()
    result = write.export(snapshot, folder, form)
    for kind, lines in (("Warning", result.warnings), ("Error", result.failures)):
        for line in lines:
            click.echo(f"{kind}: {printable(line)}", err=True)
    state = "Exported" if result.changed else "Up to date:"
    click.echo(
        f"{state} {len(result.rows)} files with {sum(result.rows.values()):,} rows, from snapshot {snapshot.id}."
    )
    if result.failures:
        raise SystemExit(3)
