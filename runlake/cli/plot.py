"""The command that draws a figure."""

from pathlib import Path
from typing import Any

import click

from runlake import results
from runlake.cli.options import as_keywords, filter_options, reading_options, score_options
from runlake.core.escaping import printable
from runlake.report.figures.options import AXES, BANDS, KINDS
from runlake.report.selection import Filters
from runlake.warehouse.snapshot.source import Source

_COUNT = click.IntRange(min=1)


@click.command()
@click.option("--output", "-o", required=True, type=Path, metavar="FILE", help="A .png, .svg or .pdf file.")
@click.option("--kind", type=click.Choice(KINDS), default="curves", show_default=True)
@filter_options
@score_options
@click.option("--axis", type=click.Choice(AXES), help="Default: steps, and logged for runs that have none.")
@click.option(
    "--bin-width",
    type=click.FloatRange(min=0, min_open=True),
    metavar="N",
    help="One bin width for all curves, in the axis's unit.",
)
@click.option("--smooth", type=_COUNT, metavar="N", help="Each run's moving mean over N bins.")
@click.option("--band", type=click.Choice(BANDS), help="Default: ci, or range if many means have under five runs.")
@click.option("--setting", metavar="KEY", help="For effects: the setting or label. Default: one that varies.")
@click.option("--baseline", metavar="METHOD", help="For improvement: compare the others with this method only.")
@click.option("--top", type=_COUNT, metavar="N", help="Labelled lines in a panel (10), or rows (20).")
@click.option("--title", metavar="TEXT", help="A heading above the panels.")
@click.option("--width", type=float, metavar="INCHES", help="The figure's width, such as 3.25 or 6.75.")
@click.option("--columns", type=_COUNT, metavar="N", help="Panels in a row.")
@click.option("--no-notes", "notes", flag_value=False, default=True, help="Print the notes here, not in the figure.")
@click.option("--style", metavar="NAME", help="A matplotlib style or style file, or current for your matplotlibrc.")
@reading_options
def plot(output: Path, filters: Filters, source: Source, **options: Any) -> None:
    """Draw learning curves, or another figure of a results section.

    The filters that take a NAME can be repeated, ignore case and accept * and ?. --run draws each run by itself.
    """
    if options["metric"] is not None and options["phase"] == "eval":
        raise click.UsageError("Choose --metric or --phase, not both.")
    results.plot(
        **as_keywords(source, filters),
        output=output,
        warn=lambda remark: click.echo(printable(remark), err=True),
        **options,
    )
    click.echo(printable(f"Wrote {output}"))
