"""`runlake history`: the runs in time order, each beside the one before it."""

from itertools import groupby
from typing import Any

import click

from runlake.cli.options import filter_options, format_option, reading_options
from runlake.cli.wording import count_text, print_hanging, score_text, unit_text
from runlake.report.runs.details import records
from runlake.report.selection import Filters, select_runs
from runlake.report.text.output import print_result, print_sentence
from runlake.warehouse.catalog import literal
from runlake.warehouse.snapshot.source import Source

_FOR_PEOPLE = """
    select h.* replace (strftime(h.started_at, '%Y-%m-%d %H:%M') as started_at), r.total_steps,
        lag(h.final_score) over (partition by h.environment order by h.position) as previous_final_score
    from ({history}) h join runs r using (run_id)
    order by h.environment, h.position
"""


@click.command()
@filter_options
@format_option
@reading_options
def history(filters: Filters, form: str, source: Source) -> None:
    """List runs in time order, with what changed.

    Each is compared with the one before it among those chosen, at the step where the shorter ends.
    """
    with source.connect() as connection:
        run_ids = ", ".join(literal(run.run_id) for run in select_runs(connection, filters))
        query = f"from internal.history_of([{run_ids}]) order by environment, position"
        if form != "table":
            print_result(connection.execute(query), form)
            return
        runs = records(connection, _FOR_PEOPLE.format(history=query))
    for environment, own in groupby(runs, key=lambda run: run["environment"]):
        print_sentence(environment or "Unknown environment")
        for run in own:
            _print_run(run)
        print()
    if not runs:
        print_sentence("None of these runs is a training of its own: they are tests, copies, pieces or overwritten.")
    elif any(run["score_kind"] == "elo" for run in runs):
        print_sentence("Each run earns its ELO against its own past, so a higher one need not be the stronger player.")


def _print_run(run: dict[str, Any]) -> None:
    kind, unit = run["score_kind"], unit_text(run["step_unit"])
    measure = "ELO" if kind == "elo" else "reward"
    ending = f"{measure} {score_text(run['final_score'])} at {unit} {count_text(run['last_step'])}"
    if run["final_score"] is None:
        ending = f"no {measure} logged" + (f" in {run['total_steps']:,} steps" if run["total_steps"] else "")
    print_hanging(f"{run['started_at'] or 'no date':16}  ", f"{run['name'] or run['run_id']}: {ending}")
    lines = run["changes"].split("; ") if run["changes"] else []
    if run["score"] is not None and run["previous_score"] is not None:
        own, earlier = score_text(run["score"], kind), score_text(run["previous_score"], kind)
        lines.append(f"at {unit} {count_text(run['at_step'])}: {own}, against {earlier} for {run['previous_name']}")
    elif run["final_score"] is not None and run["previous_final_score"] is not None:
        lines.append(f"no score at a step in common with {run['previous_name']}")
    for line in (*lines, *([f"({run['caveat']})"] if run["caveat"] else [])):
        print_hanging(" " * 20, line)
