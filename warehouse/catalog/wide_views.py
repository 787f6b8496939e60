"""`run_settings` and `run_labels`. A view cannot take its columns from the data, so each catalog spells them out."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

import duckdb

from runlake.warehouse.catalog.quoting import identifier, literal
from runlake.warehouse.schema.parameters import SHARED_NAMES
from runlake.warehouse.snapshot.store import RUN_TAGS, WideColumns

SETTINGS, LABELS = VIEWS = "run_settings", "run_labels"
MOST_KEYS = 500
PARAMETERS = [name for name in SHARED_NAMES if name != "seed"]
"""The shared names in `run_settings`. The seed is in `runs`, where a value that means "random" has become NULL."""

SETTING_TYPE = """case
    when value is null then 'NULL'
    when value_type = 'bool' then 'BOOLEAN'
    when value_type = 'float' or value_type = 'int' and abs(value_number) < 9e15 then 'DOUBLE'
    else 'VARCHAR'
end"""
"""The type that holds a row of `configs` exactly."""

_KEYS = {
    "configs": f"select '{SETTINGS}', key, {SETTING_TYPE}, count(*) from files group by all",
    "run_attributes": f"select '{LABELS}', key, 'VARCHAR', count(*) from files where kind = 'label' group by all",
    RUN_TAGS: f"select '{LABELS}', key, 'VARCHAR', count(*) from files group by all",
}
KEYED_TABLES = tuple(_KEYS)


class Key(NamedTuple):
    view: str
    key: str
    type: str


def count_keys(connection: duckdb.DuckDBPyConnection, files: Collection[tuple[str, Path]]) -> Counter[Key]:
    """Count the rows of each key in these files. Each comes with its table."""
    counts: Counter[Key] = Counter()
    for table, query in _KEYS.items():
        if paths := [re.sub(r"([\[*?])", r"[\1]", path.as_posix()) for owner, path in files if owner == table]:
            source = f"with files as (from read_parquet({literal(paths)}, hive_partitioning = false))"
            counts.update({Key(*key): rows for *key, rows in connection.execute(f"{source} {query}").fetchall()})
    return counts


def choose_columns(counts: Mapping[Key, int]) -> WideColumns:
    columns: WideColumns = {}
    for view in VIEWS:
        rows: Counter[str] = Counter()
        types: dict[str, set[str]] = {}
        for key in sorted(key for key in counts if key.view == view and "\0" not in key.key):
            rows[key.key] += counts[key]
            types.setdefault(key.key, set()).add(key.type)
        columns[view] = {key: common_type(types[key]) for key in sorted(dict(rows.most_common(MOST_KEYS)))}
    return columns


def common_type(types: Iterable[str]) -> str:
    known = set(types) - {"NULL"}
    return known.pop() if len(known) == 1 else "VARCHAR"


def queries(columns: WideColumns) -> dict[str, str]:
    """Return the query of each view."""
    shared = [name + ending for name in PARAMETERS for ending in ("", "_text")]
    settings = {key: kind for key, kind in columns.get(SETTINGS, {}).items() if key not in PARAMETERS}
    labels = columns.get(LABELS, {})
    return {
        SETTINGS: f"""
            select shared.*{"".join(_columns(settings, ["run_id", *shared]))}
            from ({shared_settings()}) shared
            left join ({_maps("main.configs", settings)}) own on own.run_id = shared.run_id
        """,
        LABELS: f"""
            select r.run_id{"".join(_columns(labels, ["run_id"]))}
            from main.runs r
            left join ({_maps("(from main.run_attributes where kind = 'label')", labels)}) own on own.run_id = r.run_id
        """,
    }


def shared_settings() -> str:
    """Select the columns of `run_settings` that every warehouse has."""
    numbers = ", ".join(f"any_value(number) filter (parameter = '{name}') as {name}" for name in PARAMETERS)
    texts = ", ".join(f"any_value(text) filter (parameter = '{name}') as {name}_text" for name in PARAMETERS)
    joined = "main.runs left join internal.shared_settings using (run_id)"
    return f"select run_id, {numbers}, {texts} from {joined} group by run_id"


def _maps(rows: str, keys: Iterable[str]) -> str:
    wanted = f"key in (select unnest({literal(list(keys))}::varchar[]))"
    return f"select run_id, map(list(key), list(value)) as by_key from {rows} where {wanted} group by run_id"


def _columns(types: Mapping[str, str], taken: Iterable[str]) -> Iterator[str]:
    names = _column_names(types, taken)
    for key, kind in types.items():
        yield f", try_cast(own.by_key[{literal(key)}] as {kind}) as {identifier(names[key])}"


def _column_names(keys: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """SQL ignores the case of a name. Of keys that it cannot tell apart, the one in lower case keeps its own."""
    used, names, clashing = {"", *taken}, {}, []
    for key in sorted(keys, key=str.swapcase):
        if key.lower() in used:
            clashing.append(key)
        else:
            names[key] = key
            used.add(key.lower())
    for key in clashing:
        names[key] = next(name for number in count(2) if (name := f"{key}_{number}").lower() not in used)
        used.add(names[key].lower())
    return names
