"""The commands that ask the warehouse something."""

import sys

import click

from runlake.api import connect
from runlake.cli.options import format_option, warehouse_options
from runlake.cli.output import print_result
from runlake.core.config import find_warehouse
from runlake.report.selection import one_run
from runlake.warehouse.catalog import literal
from runlake.warehouse.snapshot.store import Warehouse


@click.command()
@click.argument("query")
@format_option
@warehouse_options
def sql(query: str, form: str, warehouse: str | None, config: str | None) -> None:
    """Run a DuckDB query on the tables and views.

    With - as QUERY, it is read from standard input.
    """
    text = sys.stdin.read() if query == "-" else query
    with connect(warehouse, config=config) as connection:
        if not connection.extract_statements(text):
            raise click.UsageError("The query is empty.")
        print_result(connection.execute(text), form)


@click.command()
@format_option
@warehouse_options
def runs(form: str, warehouse: str | None, config: str | None) -> None:
    """List the runs, each with its final and its mean reward."""
    query = """
        select run_id, runs.name, runs.framework, runs.algorithm, runs.environment, runs.seed, runs.mode, runs.status,
               runs.total_steps, run_summary.final_reward, run_summary.mean_reward,
               concat_ws(', ', nullif(runs.source_state, 'present'), 'copy of ' || runs.duplicate_of) as note
        from runs left join run_summary using (run_id)
        order by runs.environment, runs.algorithm, runs.name, run_id
    """
    with connect(warehouse, config=config) as connection:
        print_result(connection.execute(query), form)


@click.command()
@format_option
@warehouse_options
def best(form: str, warehouse: str | None, config: str | None) -> None:
    """List each run's best checkpoint, best first in each environment."""
    query = """
        select run_id, runs.name, runs.environment, runs.algorithm, best.step, best.step_unit, best.reward,
               best.reward_kind, best.last_reward, best.file_exists, best.path
        from best_checkpoints as best join runs using (run_id)
        order by runs.environment, best.reward desc, run_id
    """
    with connect(warehouse, config=config) as connection:
        print_result(connection.execute(query), form)


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--all", "everything", is_flag=True, help="Show seeds, paths, names and times too.")
@format_option
@warehouse_options
def diff(a: str, b: str, everything: bool, form: str, warehouse: str | None, config: str | None) -> None:
    """Show the settings that differ between two runs, named by id, name or path."""
    with connect(warehouse, config=config) as connection:
        pair = ", ".join(literal(one_run(connection, word)) for word in (a, b))
        query = f"from config_diff({pair}, incidental := {everything})"
        print_result(connection.execute(query), form)


@click.command()
@warehouse_options
def path(warehouse: str | None, config: str | None) -> None:
    """Print the folder of the latest snapshot."""
    click.echo(Warehouse(find_warehouse(warehouse, config)).current().path)
