"""Writing the rows of a query as Parquet that BI tools read, or as CSV that Excel reads."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

from runlake.warehouse.catalog import Connection, identifier, literal
from runlake.warehouse.schema.tables import BOOL, DOUBLE, INT, TEXT, TIME, Type

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767

_WHOLE = {"tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint", "uinteger"}
_NESTED = {"list", "array", "struct", "map", "tuple"}

_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
)
_EXCEL_WOULD_CHANGE = "|".join(
    [
        r"[\s\pZ]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}].*|[\t\r\n'].*",  # a formula, or the guard itself
        r"[ (\p{Sc}]*[.,]?\d[\d.,/: -]*(e[-+]?\d+|[ap]m?)?[ )%\p{Sc}]*",  # a number, a date or a time
        rf"\d+[ /-]*{_MONTH}[\d ,/-]*|{_MONTH}[ /-]*\d[\d ,/-]*",
        r"#(n/a|name\?|(null|div/0|value|ref|num)!)",
    ]
)
_EXCEL_KEEPS = r"-?(0|[1-9]\d{0,10})(\.(0|\d{0,11}[1-9]))?(e-\d\d)?"

Columns = list[tuple[str, Type]]


class Written(NamedTuple):
    rows: int
    columns: Columns
    warnings: list[str]


def prepare(connection: Connection, spill: Path) -> None:
    # With more threads, DuckDB keeps gigabytes of rows waiting for their turn in the file.
    connection.execute("set threads = 1; set enable_external_file_cache = false")
    connection.execute(f"set temp_directory = {literal(str(spill))}")
    # Otherwise a column that happens to hold no NULL is declared as required, and the schema changes with the rows.
    connection.execute("set disabled_optimizers = 'statistics_propagation'")


def write(connection: Connection, query: str, path: Path, form: str) -> Written:
    """Stream the rows to a new file, in five plain types and without NaN or infinity."""
    relation = connection.sql(query)
    kinds = {name: kind.id for name, kind in zip(relation.columns, relation.types, strict=True)}
    warnings = []
    for name in [name for name, kind in kinds.items() if kind == "hugeint"]:  # usually a sum, which fits
        column = identifier(name)
        if connection.sql(f"from ({query}) where {column} is not null and try({column}::bigint) is null limit 1"):
            kinds[name] = "varchar"
            warnings.append(f"{name} is written as text, since its numbers do not fit in 64 bits.")
    safe = {name: _safe_type_and_expression(identifier(name), kind) for name, kind in kinds.items()}
    columns = [(name, kind) for name, (kind, _) in safe.items()]
    selected = ", ".join(f"{expression} as {identifier(name)}" for name, (_, expression) in safe.items())
    query = f"select {selected} from ({query})"
    if form == "csv":
        rows = _write_csv(connection, query, columns, path)
        warnings += _past_excels_limits(connection, query, columns, rows, path.stat().st_size)
    else:
        rows = _copy(connection, query, path, "format parquet, parquet_version v1, compression snappy")
    return Written(rows, columns, warnings)


def _safe_type_and_expression(column: str, kind: str) -> tuple[Type, str]:
    if kind == "boolean":
        return BOOL, column
    if kind in _WHOLE:
        return INT, f"{column}::bigint"
    if kind in ("float", "double", "decimal"):
        return DOUBLE, f"case when isfinite({column}::double) then {column}::double end"
    if kind == "interval":
        return DOUBLE, f"epoch({column})"
    if kind == "date" or kind.startswith("timestamp"):
        return TIME, f"case when isfinite({column}::timestamptz) then {column}::timestamptz end"
    # Joining to '' sheds the JSON type, which a cast would keep.
    return TEXT, f"{f'to_json({column})' if kind in _NESTED else column}::varchar || ''"


def _copy(connection: Connection, query: str, path: Path, options: str) -> int:
    [(rows,)] = connection.execute(f"copy ({query}) to {literal(str(path))} ({options})").fetchall()
    return int(rows)


def _write_csv(connection: Connection, query: str, columns: Columns, path: Path) -> int:
    [names] = connection.execute(f"select {', '.join(_as_text(literal(name)) for name, _ in columns)}").fetchall()
    header = io.StringIO()
    header.write("\ufeff")  # without it, Excel takes UTF-8 for the local code page
    csv.writer(header).writerow(names)
    cells = ", ".join(_cell(identifier(name), kind) for name, kind in columns)
    options = rf"format csv, header false, new_line '\r\n', prefix {literal(header.getvalue())}, suffix e'\r\n'"
    rows = _copy(connection, f"select {cells} from ({query})", path, options)
    if not rows:
        path.write_bytes(header.getvalue().encode())  # without the empty line that the suffix makes
    return rows


def _cell(column: str, kind: Type) -> str:
    if kind == TEXT:
        return _as_text(column)
    if kind == INT:  # Excel keeps 15 digits
        return f"if({column} between -999999999999999 and 999999999999999, '', '''') || {column}"
    if kind == TIME:  # Excel reads no zone, and shows only minutes and seconds of a time that has a fraction
        return f"strftime(make_timestamp(epoch_us({column})), '%Y-%m-%d %H:%M:%S')"
    return column


def _as_text(text: str) -> str:
    """Put an apostrophe before text that Excel would run, or turn into something else."""
    changed = f"regexp_full_match({text}, {literal(_EXCEL_WOULD_CHANGE)}, 'is')"
    return (
        f"case when {changed} and not regexp_full_match({text}, '{_EXCEL_KEEPS}') then '''' || {text} else {text} end"
    )


def _past_excels_limits(connection: Connection, query: str, columns: Columns, rows: int, size: int) -> list[str]:
    if rows >= SHEET_ROWS:
        return [
            f"It has {rows:,} rows and a header, and a sheet ends at {SHEET_ROWS:,}. Excel will leave out the rest."
        ]
    names = [name for name, kind in columns if kind == TEXT]
    if not names or size <= CELL_CHARACTERS:
        return []
    longest = ", ".join(f"max(length({identifier(name)}))" for name in names)
    [lengths] = connection.execute(f"select {longest} from ({query})").fetchall()
    return [
        f"{name} has a text of {length:,} characters, and a cell ends at {CELL_CHARACTERS:,}. Excel will misread it."
        for name, length in zip(names, lengths, strict=True)
        if length and length > CELL_CHARACTERS
    ]
