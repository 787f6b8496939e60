"""The commands that ask the warehouse something."""

import click

from runlake.cli.options import format_option, reading_options
from runlake.cli.output import print_result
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
@reading_options
def path(source: Source) -> None:
    """Print the folder of the latest snapshot, or of a pin."""
    click.echo(source.snapshot().path)
