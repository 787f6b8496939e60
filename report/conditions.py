"""The runs that meet a condition in SQL, which can name the columns of `runs`, labels and settings."""

import re
from collections.abc import Mapping

import duckdb

from runlake.core.errors import RunlakeError
from runlake.report.near import near_matches
from runlake.report.words import listed
from runlake.warehouse.catalog import Connection, identifier, literal
from runlake.warehouse.catalog.wide_views import SETTING_TYPE, common_type
from runlake.warehouse.schema.tables import RUNS

_OWN = {*(column.name for column in RUNS.columns), "variant", "final_reward", "best_reward"}
_WORD = re.compile(r"""'[^']*'|"((?:[^"]|"")+)"|(\w+)""")
_VALUES = f"""(
    select run_id, key, 1 as priority, value, 'VARCHAR' as type from run_attributes where kind = 'label'
    union all
    select run_id, key, 2, internal.setting_text(value, value_number), {SETTING_TYPE} from configs
    union all
    select run_id, parameter, 3, internal.setting_text(value, value_number), {SETTING_TYPE} from configs
)"""
"""As in `group_by`, a label comes before a setting's key, and a key before a shared name."""


def meeting(connection: Connection, condition: str) -> set[str]:
    """Return the ids of at least one run."""
    types = _named_keys(connection, condition)
    as_numbers = {key: {"DOUBLE"} if "DOUBLE" in found else found for key, found in types.items()}
    try:
        try:
            rows = connection.execute(_query(condition, types)).fetchall()
        except (duckdb.BinderException, duckdb.ConversionException):
            # A setting that is 64 here and auto there is text, unless the condition needs a number.
            rows = connection.execute(_query(condition, as_numbers)).fetchall()
    except duckdb.Error as error:
        raise RunlakeError(f"Cannot use the condition {condition!r}: {_cause(connection, error)}") from error
    if not rows:
        raise RunlakeError(f"No run meets the condition {condition!r}.")
    return {run_id for (run_id,) in rows}


def _named_keys(connection: Connection, condition: str) -> dict[str, set[str]]:
    """Return the types of each label or setting that the condition names. The exact letter case is preferred."""
    words = {quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(condition)}
    query = f"""
        select key, list(distinct type) from {_VALUES}
        where list_contains({literal([word.lower() for word in words if word])}::varchar[], lower(key))
        group by key
        qualify list_contains({literal(list(words))}::varchar[], key)
            or not bool_or(list_contains({literal(list(words))}::varchar[], key)) over (partition by lower(key))
    """
    types = {key: set(found) for key, found in connection.execute(query).fetchall()}
    if twins := sorted(key for key in types if sum(key.lower() == other.lower() for other in types) > 1):
        raise RunlakeError(f"A condition cannot tell {' from '.join(twins)}. Name one of them, in its own letter case.")
    return types


def _query(condition: str, types: Mapping[str, set[str]]) -> str:
    columns, labels, joins = [], [], []
    for number, (key, found) in enumerate(types.items()):
        joins.append(f"""
            left join (
                select
                    run_id, min(value) filter (priority = 1) as label,
                    case when min(value) = max(value) then try_cast(min(value) as {common_type(found)}) end as value
                from (
                    from {_VALUES} where key = {literal(key)} and type <> 'NULL'
                    qualify priority = min(priority) over (partition by run_id)
                )
                group by run_id
            ) key_{number} using (run_id)
        """)
        labels.append(f"{literal(key)}: key_{number}.label")
        if key.lower() not in _OWN:
            columns.append(f", key_{number}.value as {identifier(key)}")
    if labels and "labels" not in map(str.lower, types):
        columns.append(f", {{{', '.join(labels)}}} as labels")
    return f"""
        select run_id from (
            select r.*, v.variant, s.final_reward, s.best_reward{"".join(columns)}
            from runs r join variants v using (run_id) join run_summary s using (run_id) {"".join(joins)}
        ) as runs
        where (\n{condition}\n)
    """


def _cause(connection: Connection, error: duckdb.Error) -> str:
    if unknown := re.search(r'Referenced (?:column|table) "(.*?)" (?:was )?not found', str(error)):
        keys = connection.execute(f"select distinct key from {_VALUES} where key is not null order by key").fetchall()
        if near := near_matches(unknown[1], [*sorted(_OWN), *(key for (key,) in keys)]):
            written = [key if key.isidentifier() else identifier(key) for key in dict.fromkeys(near)]
            return f"{unknown[1]} is no column, label or setting. Did you mean: {listed(written, 10)}"
    return str(error).partition("\n\nLINE")[0]
