"""`runlake diff`: the settings that differ between two runs."""

import sys
from contextlib import nullcontext, redirect_stdout

import click

from runlake.cli.options import format_option, reading_options
from runlake.cli.wording import print_texts
from runlake.report.runs.naming import among
from runlake.report.selection import one_run
from runlake.report.text.output import print_rows, print_sentence, terminal_width
from runlake.report.words import counted
from runlake.warehouse.catalog import Connection, literal
from runlake.warehouse.snapshot.source import Source


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--all", "everything", is_flag=True, help="Show seeds, paths, names and times too.")
@format_option
@reading_options
def diff(a: str, b: str, everything: bool, form: str, source: Source) -> None:
    """Show the settings that differ between two runs, named by id, name or path."""
    with source.connect() as connection:
        pair = [one_run(connection, word) for word in (a, b)]
        result = connection.execute(f"from config_diff({', '.join(map(literal, pair))}, incidental := {everything})")
        names, rows = [column[0] for column in result.description], result.fetchall()
        notes = _notes(connection, pair, differ=bool(rows), everything=everything)
    if form == "table" and rows and terminal_width():
        values = [[key, *("(absent)" if value is None else value for value in both)] for key, _, *both, _, _ in rows]
        print_texts(["setting", a, b], values, numeric=[])
    elif rows or form != "table":
        print_rows(names, iter(rows), form)
    is_for_people = form == "table" and (not rows or terminal_width())
    with nullcontext() if is_for_people else redirect_stdout(sys.stderr):
        for note in notes:
            print_sentence(note)


def _notes(connection: Connection, pair: list[str], differ: bool, everything: bool) -> list[str]:
    query = f"select coalesce(name, run_id) from runs anti join configs using (run_id) where {among(pair)} order by all"
    if unrecorded := connection.execute(query).fetchall():
        return [f"{name} has recorded no settings, so what differs is not known." for (name,) in unrecorded]
    hidden = connection.execute(f"""
        with pair as (select {literal(pair[0])} as run_a, {literal(pair[1])} as run_b)
        select count(*) filter (is_incidental and not is_unwritten), count(*) filter (is_unwritten),
            min(coalesce(name, run_id)) filter (is_unwritten)
        from internal.setting_differences('pair')
        join runs on run_id = if(type_a = 'absent', run_a, run_b)
        where not {everything}
    """)
    [(incidental, unwritten, lacking)] = hidden.fetchall()
    notes = [] if differ else ["No setting differs."]
    if incidental and not differ:
        notes.append(f"--all shows {counted(incidental, 'difference')} in seeds, paths, names and times.")
    if unwritten:
        notes.append(f"Left out: {counted(unwritten, 'setting')} that {lacking} has not written, being live or killed.")
    return notes
