"""The commands that draw."""

from pathlib import Path

import click

from runlake.api import connect
from runlake.cli.options import warehouse_options
from runlake.core.escaping import printable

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
@click.option("--axis", type=click.Choice(["steps", "episodes", "seconds"]), default="steps", show_default=True)
@click.option("--phase", type=click.Choice(["train", "eval"]), default="train", show_default=True)
@click.option("--metric", metavar="TAG", help="Draw this tag of the metrics table instead of reward.")
@click.option("--bin-width", type=_ABOVE_ZERO, metavar="N", help="One bin width for all curves, in the axis's unit.")
@click.option("--budget", type=_ABOVE_ZERO, metavar="N", help="Ignore what comes after this point on the axis.")
@click.option(
    "--top", type=click.IntRange(1, 20), default=10, show_default=True, metavar="N", help="Labelled curves in a panel."
)
@click.option("--title", metavar="TEXT", help="A heading above the panels.")
@warehouse_options
def plot(
    output: Path,
    environments: tuple[str, ...],
    algorithms: tuple[str, ...],
    runs: tuple[str, ...],
    where: str | None,
    group_by: str,
    axis: str,
    phase: str,
    metric: str | None,
    bin_width: float | None,
    budget: float | None,
    top: int,
    title: str | None,
    warehouse: str | None,
    config: str | None,
) -> None:
    """Draw reward against steps, a panel for each environment.

    The options that take a NAME can be repeated, ignore case and accept * and ?.
    """
    from runlake.report.output import require

    if metric is not None and phase != "train":
        raise click.UsageError("Choose --metric or --phase, not both.")
    require("matplotlib")

    from runlake.report.curves import Choices
    from runlake.report.figures.plot import write_plot
    from runlake.report.selection import Filters

    choices = Choices(group_by, axis, phase, metric, bin_width, budget)
    with connect(warehouse, config=config) as connection:
        remarks = write_plot(connection, output, choices, Filters(environments, algorithms, runs, where), top, title)
    for remark in remarks:
        click.echo(printable(remark), err=True)
    click.echo(printable(f"Wrote {output}"))


@click.command()
@click.option("--output", "-o", required=True, type=Path, metavar="FILE", help="An .html file.")
@warehouse_options
def report(output: Path, warehouse: str | None, config: str | None) -> None:
    """Write one HTML file that works offline.

    It has the leaderboard, interactive curves, every run with its best checkpoint, health findings and problems.
    """
    from runlake.report.page.write import write_report

    with connect(warehouse, config=config) as connection:
        write_report(connection, output)
    click.echo(printable(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)"))
