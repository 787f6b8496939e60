"""The `sql` command."""

import sys

import click

from runlake.cli.options import format_option, reading_options
from runlake.report.text.output import print_result
from runlake.warehouse.snapshot.source import Source


@click.command()
@click.argument("query", required=False)
@format_option
@reading_options
def sql(query: str | None, form: str, source: Source) -> None:
    """Run a DuckDB query on the tables and views.

    With - as QUERY, it is read from standard input. With none, a shell opens.
    """
    if query is None:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise click.UsageError("The shell needs a terminal. Give a QUERY, or - to read one from standard input.")
        from runlake.cli.shell import run_shell  # its library takes longer to load than a small query takes

        with source.connect_as_pinned() as connection:
            return run_shell(connection, form)
    text = sys.stdin.read() if query == "-" else query
    with source.connect_as_pinned() as connection:
        if not connection.extract_statements(text):
            raise click.UsageError("The query is empty.")
        print_result(connection.execute(text), form)
