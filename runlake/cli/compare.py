"""The `compare` command."""

from typing import Any

import click

from runlake import results
from runlake.cli.options import as_keywords, filter_options, reading_options, score_options, warn
from runlake.report.comparison.printing import FORMS
from runlake.report.selection import Filters
from runlake.warehouse.snapshot.source import Source


@click.command()
@filter_options
@score_options
@click.option("--lower-is-better", is_flag=True, help="The best method is the one with the lowest score.")
@click.option("--format", "form", type=click.Choice(FORMS), default="table", show_default=True)
@click.option(
    "--width", type=click.FloatRange(2, 40), metavar="INCHES", help="For latex: the width of your text. Default: 4.75."
)
@reading_options
def compare(filters: Filters, form: str, source: Source, **options: Any) -> None:
    """Compare the methods in each environment, and over all of them.

    It marks the best, and those that a test cannot tell from it.
    """
    if options["width"] is not None and form != "latex":
        raise click.UsageError("--width applies only to --format latex.")
    results.compare(**as_keywords(source, filters), format=form, warn=warn, **options)
