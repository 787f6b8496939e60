"""The command that sets, removes and lists labels."""

import os
import re
from collections.abc import Sequence
from functools import partial

import click

from runlake.cli.ingest import terminal_observer
from runlake.cli.options import filter_options, format_option, snapshot_option, warehouse_options, warn
from runlake.cli.wording import print_texts
from runlake.core.config import find_warehouse, load_settings
from runlake.core.escaping import printable
from runlake.report.runs.naming import in_number_order
from runlake.report.selection import Filters, one_run, select_runs
from runlake.report.text.output import print_result, terminal_width
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection, literal
from runlake.warehouse.schema.tables import RUNS
from runlake.warehouse.snapshot.source import Source

_GONE = "(from internal.run_tags anti join runs using (run_id))"
_LABELS = f"""
    select
        r.run_id, r.name, a.key, a.value,
        case when t.run_id is null then 'rule' when t.tagged_run_id = r.run_id then 'tag'
            else 'tag of ' || t.tagged_run_id end as origin,
        t.tagged_at, r.path
    from run_attributes a
    join runs r using (run_id)
    left join internal.reaching_tags t on t.run_id = a.run_id and t.key = a.key and t.applies
    where a.kind = 'label'
    union all
    select run_id, name, key, value, 'tag of a run that has left', tagged_at, path from {_GONE}
"""


@click.command()
@click.argument("words", nargs=-1, metavar="[RUN]... [KEY=VALUE]...")
@click.option("--remove", "removed", multiple=True, metavar="KEY", help="Remove this label. It can be repeated.")
@filter_options
@format_option
@snapshot_option
@warehouse_options
def tag(
    words: tuple[str, ...],
    removed: tuple[str, ...],
    filters: Filters,
    form: str,
    snapshot: str | None,
    warehouse: str | None,
    config: str | None,
) -> None:
    """Give runs labels and notes, which the warehouse keeps. With no KEY=VALUE, list them.

    A RUN is one run's id, name or path. Wildcards and the filters choose all the runs that fit.
    """
    has_filters = filters != Filters()
    names, labels = _parse(words, has_filters)
    choose = partial(_choose, names=names, filters=filters)
    if not labels and not removed:
        with Source(find_warehouse(warehouse, config), snapshot, warn).connect() as connection:
            chosen = f"list_contains({literal(list(choose(connection)))}, run_id)" if names or has_filters else "true"
            _print_labels(connection, chosen, form)
        return
    if snapshot is not None:
        raise click.UsageError("A pin never changes. Leave out --snapshot.")
    if not (names or has_filters):
        raise click.UsageError("Name a RUN, or give a filter. '*' is every run.")

    from runlake.flows.tag import tag as change

    with terminal_observer() as observer:
        done = change(load_settings((), warehouse, config), choose, labels, removed, observer)
    for name, key, value in done.dropped:
        click.echo(printable(f"{'Replaced' if key in labels else 'Removed'} {key}={value} on {name}."))
    if labels:
        click.echo(f"Tagged {counted(done.run_count, 'run')}.")
    for key in sorted(labels.keys() & {column.name for column in RUNS.columns}):
        warn(f"The label {key} does not change runs.{key}. In --where, write labels.{key}.")


def _print_labels(connection: Connection, chosen: str, form: str) -> None:
    labels = f"from ({_LABELS}) where {chosen} order by {in_number_order('name')}, name, run_id, key"
    if form != "table" or not terminal_width():
        print_result(connection.execute(labels), form)
    elif rows := connection.execute(
        f"select concat(name), concat(key, '=', value), origin, run_id {labels}"
    ).fetchall():
        print_texts(["run", "label", "origin", "id"], rows, numeric=[])
    else:
        print("No labels.")


def _parse(words: Sequence[str], has_filters: bool) -> tuple[list[str], dict[str, str]]:
    """A run's name can hold = too. So a path on disk is a run, and without filters so is the first word."""
    names: list[str] = []
    labels: dict[str, str] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if re.search("[\ud800-\udfff]", word):
            raise click.UsageError(f"{word!r} is not valid text.")
        if not labels and (not equals or os.path.exists(word) or not (names or has_filters)):
            names.append(word)
        elif not (key.strip() and key.isprintable() and value):
            raise click.UsageError(f"{word!r} is no KEY=VALUE. Quote a value with spaces. --remove KEY removes one.")
        elif labels.setdefault(key.strip(), value) != value:
            raise click.UsageError(f"{key} is given twice.")
    return names, labels


def _choose(connection: Connection, names: Sequence[str], filters: Filters) -> set[str]:
    if filters != Filters():
        return {run.run_id for run in select_runs(connection, filters._replace(runs=[*filters.runs, *names]))}
    gone = {run_id for (run_id,) in connection.execute(f"select run_id from {_GONE}").fetchall()}
    chosen: set[str] = set()
    for name in names:
        if re.search(r"[*?]", name):
            chosen.update(run.run_id for run in select_runs(connection, Filters(runs=[name])))
        else:
            chosen.add(name if name in gone else one_run(connection, name))
    return chosen
