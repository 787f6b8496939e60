"""The commands that ask the warehouse something."""

import click

from runlake.cli.options import reading_options
from runlake.warehouse.snapshot.source import Source


@click.command()
@reading_options
def path(source: Source) -> None:
    """Print the folder of the latest snapshot, or of a pin."""
    click.echo(source.snapshot().path)
