"""The interactive SQL shell."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import click
import duckdb
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from runlake.cli.options import warn
from runlake.core.escaping import printable
from runlake.report.text.output import print_result, print_sentence
from runlake.warehouse.catalog import Connection, identifier

_HELP = "End a query with ; and leave with Ctrl-D. Tab completes a name, and `show tables;` lists the tables and views."
_OWN_WORD = re.compile(r"\s*[.\\]?(exit|quit|q|help)\s*;?\s*", re.IGNORECASE)
_LAST_WORD = re.compile(r'(?:(?<!\w)")?\w*\Z')

_NAMES = """
    with macros as (from duckdb_functions() where not internal and schema_name = 'main')
    select distinct name, kind from (
        select table_name as name, 'table' as kind from information_schema.tables where table_schema = 'main'
        union all select function_name, 'macro' from macros
        union all select unnest(parameters), 'argument' from macros
        union all select column_name, 'column' from duckdb_columns() where not internal and schema_name = 'main'
        union all select keyword_name, 'keyword' from duckdb_keywords() where keyword_category = 'reserved'
    )
    order by name, kind
"""


def run_shell(connection: Connection, form: str) -> None:
    """Ask and answer until the user leaves. An error or Ctrl-C ends only the query."""
    names = _NameCompleter(connection)
    keys = KeyBindings()
    keys.add("enter")(_run_or_add_a_line)
    session: PromptSession[str] = PromptSession(
        "runlake> ",
        prompt_continuation="     ... ",
        multiline=True,
        key_bindings=keys,
        history=_history(),
        completer=names,
        complete_while_typing=False,
    )
    print_sentence(_HELP)
    while True:
        try:
            text = session.prompt()
            if not (own := _OWN_WORD.fullmatch(text)):
                names.forget()  # the query may make a temporary table
                _answer_unless_interrupted(connection, text, form)
            elif own[1].lower() == "help":
                print_sentence(_HELP)
            else:
                return
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _answer_unless_interrupted(connection: Connection, text: str, form: str) -> None:
    """DuckDB does not always notice Ctrl-C, so it works in another thread while this one listens."""
    with ThreadPoolExecutor(1) as pool:
        answer, stopping = pool.submit(_answer, connection, text, form), False
        while not answer.done():
            try:
                if stopping:  # again and again, since a statement that starts forgets an earlier interrupt
                    connection.interrupt()
                wait([answer], timeout=0.1)
            except KeyboardInterrupt:
                stopping = True


def _answer(connection: Connection, text: str, form: str) -> None:
    try:
        for statement in connection.extract_statements(text):
            print_result(connection.execute(statement), form)
    except Exception as error:  # not only DuckDB's: a value may be one that Python cannot hold
        click.echo("\n".join(map(printable, str(error).splitlines())), err=True)


def _run_or_add_a_line(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    if _is_complete(buffer.text):
        buffer.validate_and_handle()
    else:
        buffer.newline(copy_margin=False)


def _is_complete(text: str) -> bool:
    """A semicolon in a string or a comment ends nothing."""
    tokens = duckdb.tokenize(text)
    if not tokens or _OWN_WORD.fullmatch(text):
        return True
    start, _ = tokens[-1]
    return text.encode()[start:].startswith(b";")


def _history() -> History:
    """It is kept with the user's own settings, since the working directory may be a result folder."""
    path = Path(click.get_app_dir("runlake"), "sql_history")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.open("a").close()
    except OSError as error:
        warn(f"The history will not be kept. Cannot write {path}: {error.strerror}")
        return InMemoryHistory()
    return FileHistory(path)


class _NameCompleter(Completer):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._kinds: dict[str, str] = {}

    def forget(self) -> None:
        self._kinds = {}

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if not self._kinds:
            with suppress(duckdb.Error):  # a transaction that has failed answers nothing
                self._kinds = dict(self._connection.execute(_NAMES).fetchall())
        typed = _LAST_WORD.findall(document.text_before_cursor)[0]
        for name, kind in self._kinds.items():
            if name.lower().startswith(typed.lstrip('"').lower()):
                is_plain = re.fullmatch(r"[^\W\d]\w*", name) and not typed.startswith('"')
                yield Completion(name if is_plain else identifier(name), -len(typed), display_meta=kind)
