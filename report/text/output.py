"""Printing the rows of a query. Users' text stays text in each form."""

import csv
import json
import math
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from types import NoneType
from typing import Any

import msgspec

from runlake.core.escaping import markdown_row, printable, printable_json
from runlake.report.text.layout import TextColumn, fitted_lines, unlimited_lines, wrapped
from runlake.warehouse.catalog import Connection

TABLE_ROWS = 1000
_ROWS_AT_ONCE = 1000
_FORMULA = re.compile(r"[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Row = tuple[Any, ...]


def print_result(result: Connection, form: str) -> None:
    """Print the result of the statement just executed. Only a table is ever cut short, and then it says so."""
    names = [column[0] for column in result.description or ()]
    if names:
        rows = chain.from_iterable(iter(lambda: result.fetchmany(_ROWS_AT_ONCE), []))
        print_rows(names, rows, form)


def print_rows(names: Sequence[str], rows: Iterator[Row], form: str) -> None:
    {"table": print_table, "csv": _csv, "json": _json, "markdown": _markdown}[form](names, rows)


def _json(names: Sequence[str], rows: Iterator[Row]) -> None:
    keys: list[str] = []
    for name in names:  # a join can repeat a name, and an object would keep only one of the values
        key, repeats = name, 0
        while key in keys:
            repeats += 1
            key = f"{name}_{repeats}"
        keys.append(key)
    members = (json.dumps(key, ensure_ascii=False).replace("%", "%%") + ": %s" for key in keys)
    line = "{" + ", ".join(members) + "}"
    opening, on_terminal = "[", sys.stdout.isatty()
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        columns = map(_json_texts, zip(*some, strict=True))
        lines = map(line.__mod__, zip(*columns, strict=True))
        sys.stdout.write(opening + ",\n".join(map(printable_json, lines) if on_terminal else lines))
        opening = ",\n"
    sys.stdout.write("[]\n" if opening == "[" else "]\n")


def _json_texts(column: Sequence[Any]) -> list[str]:
    """Return each value as JSON. A column of plain values is encoded in one call."""
    types = set(map(type, column)) - {NoneType}
    if types <= {str, int, bool} or (types == {float} and math.isfinite(sum(filter(None, column)))):
        return msgspec.json.Encoder().encode_lines(column).decode().split("\n")[:-1]
    return [json.dumps(_json_value(value), ensure_ascii=False) for value in column]


def _json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # as text: JSON has no such numbers, and null would mean that the files do not say
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _plain(value: Any) -> str:
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(_json_value(value), ensure_ascii=False)
    return "NaN" if isinstance(value, float) and math.isnan(value) else str(value)


def _csv(names: Sequence[str], rows: Iterator[Row]) -> None:
    def cell(value: Any) -> str | None:
        if value is None:
            return None
        if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
            value = f"'{value}"
        return printable(_plain(value)) if on_terminal else _plain(value)

    on_terminal = sys.stdout.isatty()
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(cell, row) for row in chain([tuple(names)], rows))


def _shown(value: Any) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.1f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    return "NULL" if value is None else printable(_plain(value))


def _numeric(rows: Sequence[Row], index: int) -> bool:
    return any(isinstance(row[index], int | float | Decimal) and not isinstance(row[index], bool) for row in rows)


def terminal_width() -> int | None:
    """None in a file or a pipe, where a program expects one line to a row."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def print_columns(columns: Sequence[TextColumn]) -> None:
    room = terminal_width()
    print("\n".join(unlimited_lines(columns) if room is None else fitted_lines(columns, room)))


def print_sentence(text: str) -> None:
    """Print a note that goes with a table. On a terminal it breaks between words."""
    room = terminal_width()
    print(printable(text) if room is None else "\n  ".join(wrapped(printable(text), room - 2)))


def print_table(names: Sequence[str], rows: Iterator[Row]) -> None:
    shown = list(islice(rows, TABLE_ROWS))
    print_columns(
        [
            TextColumn([printable(name), *(_shown(row[index]) for row in shown)], _numeric(shown, index))
            for index, name in enumerate(names)
        ]
    )
    if next(rows, None) is not None:
        print_sentence(f"(only the first {TABLE_ROWS} rows; --format csv or json prints all)")
    elif not shown:
        print("(no rows)")


def _markdown(names: Sequence[str], rows: Iterator[Row]) -> None:
    first = list(islice(rows, TABLE_ROWS))
    rule = ["---:" if _numeric(first, index) else "---" for index in range(len(names))]
    print(markdown_row(map(_shown, names)))
    print(markdown_row(rule))
    for row in chain(first, rows):
        print(markdown_row(None if value is None else _shown(value) for value in row))
