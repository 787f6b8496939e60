"""The commands that write files: a plot, a report, or an export for BI tools."""

from pathlib import Path
from typing import Any

import click

from runlake.cli.options import reading_options
from runlake.core.escaping import printable
from runlake.report.output import require
from runlake.warehouse.export import write
from runlake.warehouse.snapshot.source import Source

_ABOVE_ZERO = click.FloatRange(min=0, min_open=True)


@click.command()
@click.option("--output", "-o", required=True, type=Path, metavar="FILE", help="A .png, .svg or .pdf file.")
@click.option("--environment", "-e", "environments", multiple=True, metavar="NAME", help="Only this environment.")
@click.option("--algorithm", "-a", "algorithms", multiple=True, metavar="NAME", help="Only this algorithm.")
@click.option("--run", "runs", multiple=True, metavar="NAME", help="Only the runs with this name, path or id.")
@click.option(
    "--where", metavar="SQL", help="A condition on the columns of runs, variant, final_reward or best_reward."
)
@click.option(
    "--group-by", default="variant", show_default=True, metavar="KEY", help="variant, algorithm, a setting or a label."
)
@click.option(
    "--axis",
    type=click.Choice(["steps", "episodes", "seconds", "logged"]),
    help="Default: steps, and logged for runs that have none.",
)
@click.option("--phase", type=click.Choice(["train", "eval"]), help="Default: train, and eval for runs that have none.")
@click.option("--metric", metavar="TAG", help="Draw this tag of the metrics table instead of reward.")
@click.option("--bin-width", type=_ABOVE_ZERO, metavar="N", help="One bin width for all curves, in the axis's unit.")
@click.option("--budget", type=_ABOVE_ZERO, metavar="N", help="Ignore what comes after this point on the axis.")
@click.option(
    "--top", type=click.IntRange(1, 20), default=10, show_default=True, metavar="N", help="Labelled curves in a panel."
)
@click.option("--title", metavar="TEXT", help="A heading above the panels.")
@reading_options
def plot(output: Path, top: int, title: str | None, source: Source, **given: Any) -> None:
    """Draw reward against steps, a panel for each environment.

    The options that take a NAME can be repeated, ignore case and accept * and ?.
    """
    if given["metric"] is not None and given["phase"] == "eval":
        raise click.UsageError("Choose --metric or --phase, not both.")
    require("matplotlib")

    from runlake.report.curves import Choices, axis_of_budget
    from runlake.report.figures.plot import write_plot
    from runlake.report.selection import Filters, select_runs

    choices = Choices(**{name: given[name] for name in Choices._fields if given[name] is not None})
    filters = Filters(*(given[name] for name in Filters._fields))
    with source.connect() as connection:
        has_one_unit = choices.budget or choices.bin_width
        if has_one_unit and not given["axis"]:
            choices = axis_of_budget(connection, choices, select_runs(connection, filters))
        axes = [choices.axis] if given["axis"] or has_one_unit else ["steps", "logged"]
        phases = [choices.phase] if given["phase"] or choices.metric else ["train", "eval"]
        _, *fallbacks = (choices._replace(axis=axis, phase=phase) for phase in phases for axis in axes)
        remarks = write_plot(connection, output, choices, filters, top, title, fallbacks)
    for remark in remarks:
        click.echo(printable(remark), err=True)
    click.echo(printable(f"Wrote {output}"))


@click.command()
@click.option("--output", "-o", required=True, type=Path, metavar="FILE", help="An .html file.")
@reading_options
def report(output: Path, source: Source) -> None:
    """Write one HTML file that works offline.

    It has the leaderboard, interactive curves, every run with its best checkpoint, health findings and problems.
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
