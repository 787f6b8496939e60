"""The command that lists the runs."""

import click

from runlake.cli.options import filter_options, format_option, reading_options
from runlake.cli.output import print_result
from runlake.report.selection import Filters, select_runs
from runlake.warehouse.catalog import literal
from runlake.warehouse.snapshot.source import Source

_IN_NUMBER_ORDER = r"""list_transform(
    regexp_extract_all(lower(runs.name), '\d+|\D+'),
    lambda piece: case when regexp_matches(piece, '^\d') then lpad(piece, 40, '0') else piece end
)"""
_FOR_PROGRAMS = "started_at, ended_at, labels"
_FOR_PEOPLE = """
    strftime(started_at, '%Y-%m-%d %H:%M') as started_utc,
    coalesce(array_to_string([pair.key || '=' || pair.value for pair in map_entries(labels)], ', '), '') as labels
"""


@click.command()
@filter_options
@format_option
@reading_options
def runs(filters: Filters, form: str, source: Source) -> None:
    """List the runs, each with its final and its mean reward, its date and its labels.

    The options that take a NAME can be repeated, ignore case and accept * and ?.
    """
    with source.connect() as connection:
        chosen = "true"
        if filters != Filters():
            chosen = f"run_id in (select unnest({literal([run.run_id for run in select_runs(connection, filters)])}))"
        query = f"""
            select run_id, runs.name, runs.framework, runs.algorithm, runs.environment, runs.seed, runs.mode,
                   runs.status, runs.total_steps, run_summary.final_reward, run_summary.mean_reward,
                   concat_ws(
                       ', ', nullif(source_state, 'present'), 'copy of ' || duplicate_of, 'part of ' || part_of
                   ) as note,
                   {_FOR_PROGRAMS if form in ("csv", "json") else _FOR_PEOPLE}
            from runs
            left join run_summary using (run_id)
            left join (
                select run_id, map_from_entries(list((key, value) order by key)) as labels
                from run_attributes where kind = 'label' group by run_id
            ) using (run_id)
            where {chosen}
            order by runs.environment, runs.algorithm, {_IN_NUMBER_ORDER}, runs.name, run_id
        """
        print_result(connection.execute(query), form)
