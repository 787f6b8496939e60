"""The commands that ask the warehouse something."""

import click

from runlake.cli.options import format_option, reading_options
from runlake.cli.output import print_result
from runlake.report.selection import one_run
from runlake.warehouse.catalog import literal
from runlake.warehouse.snapshot.source import Source


@click.command()
@format_option
@reading_options
def runs(form: str, source: Source) -> None:
    """List the runs, each with its final and its mean reward."""
    query = """
        select run_id, runs.name, runs.framework, runs.algorithm, runs.environment, runs.seed, runs.mode, runs.status,
               runs.total_steps, run_summary.final_reward, run_summary.mean_reward,
               concat_ws(
                   ', ', nullif(source_state, 'present'), 'copy of ' || duplicate_of, 'part of ' || part_of
               ) as note
        from runs left join run_summary using (run_id)
        order by runs.environment, runs.algorithm, runs.name, run_id
    """
    with source.connect() as connection:
        print_result(connection.execute(query), form)


@click.command()
@format_option
@reading_options
def best(form: str, source: Source) -> None:
    """List each run's best checkpoint, best first in each environment."""
    query = """
        select run_id, runs.name, runs.environment, runs.algorithm, best.step, best.step_unit, best.reward,
               best.reward_kind, best.last_reward, best.file_exists, best.path, best.score, best.score_kind, best.caveat
        from best_checkpoints as best join runs using (run_id)
        order by runs.environment, best.score is null, best.score_kind = 'elo', best.score desc, run_id
    """
    with source.connect() as connection:
        print_result(connection.execute(query), form)


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--all", "everything", is_flag=True, help="Show seeds, paths, names and times too.")
@format_option
@reading_options
def diff(a: str, b: str, everything: bool, form: str, source: Source) -> None:
    """Show the settings that differ between two runs, named by id, name or path."""
    with source.connect() as connection:
        pair = ", ".join(literal(one_run(connection, word)) for word in (a, b))
        query = f"from config_diff({pair}, incidental := {everything})"
        print_result(connection.execute(query), form)


@click.command()
@reading_options
def path(source: Source) -> None:
    """Print the folder of the latest snapshot, or of a pin."""
    click.echo(source.snapshot().path)
