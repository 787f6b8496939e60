"""The command that lists the runs."""

from collections import Counter
from itertools import groupby
from operator import itemgetter

import click

from runlake.cli.options import filter_options, format_option, reading_options
from runlake.cli.wording import count_text, print_texts, score_text
from runlake.report.runs.details import Record, records
from runlake.report.runs.naming import in_number_order
from runlake.report.selection import Filters, select_runs
from runlake.report.text.output import TABLE_ROWS, print_result, print_sentence, terminal_width
from runlake.warehouse.catalog import literal
from runlake.warehouse.snapshot.source import Source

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
    """List the runs, each with its reward, its date and its labels.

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
            order by runs.environment, runs.algorithm, {in_number_order("runs.name")}, runs.name, run_id
        """
        if form == "table" and terminal_width():
            _print_for_people(records(connection, query))
        else:
            print_result(connection.execute(query), form)


def _print_for_people(found: list[Record]) -> None:
    """Print a narrow table for each environment and algorithm, since all the columns would not fit side by side."""
    name_counts = Counter((run["environment"], run["name"]) for run in found)
    for (environment, algorithm), own in groupby(found[:TABLE_ROWS], key=itemgetter("environment", "algorithm")):
        rows = [_cells(run, is_ambiguous=name_counts[environment, run["name"]] > 1) for run in own]
        headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
        texts = [[row[heading] for heading in headings] for row in rows]
        print_sentence(f"{environment or 'Unknown environment'}, {algorithm or 'unknown algorithm'}")
        print_texts(headings, texts, numeric=["steps", "reward"])
        print()
    if len(found) > TABLE_ROWS:
        print_sentence(f"These are the first {TABLE_ROWS:,} of {len(found):,} runs. --format csv prints all.")
    print_sentence("The reward is a training's at its end, and a test's on average." if found else "No runs.")


def _cells(run: Record, is_ambiguous: bool) -> dict[str, str]:
    """A name that several runs share is followed by the start of the id, which names the run too."""
    remarks = [run["mode"] != "train" and run["mode"], run["labels"], run["note"]]
    return {
        "run": f"{run['name']} {run['run_id'][:6]}" if is_ambiguous and run["name"] else run["name"] or run["run_id"],
        "started": (run["started_utc"] or "").partition(" ")[0],
        "status": run["status"] or "",
        "steps": count_text(run["total_steps"]),
        "reward": score_text(run["final_reward" if run["mode"] == "train" else "mean_reward"]),
        "notes": ", ".join(filter(None, remarks)),
    }
