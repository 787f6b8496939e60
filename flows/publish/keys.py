"""Which settings and labels a snapshot has. The counts follow the parts that come and go, so no other is read."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from runlake.warehouse.catalog.connections import scratch
from runlake.warehouse.catalog.wide_views import KEYED_TABLES, Key, count_keys
from runlake.warehouse.snapshot import disk
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.parquet import write_state_part
from runlake.warehouse.snapshot.store import STATE_KEYS, Part

_SCHEMA = pl.Schema({**dict.fromkeys(Key._fields, pl.String()), "rows": pl.Int64()})


def key_counts(draft: Draft, parts: Sequence[Part]) -> Counter[Key]:
    """Count the keys of these parts, which are new or of the previous snapshot."""
    now = {part.name: part for part in parts if part.table in KEYED_TABLES}
    before = {part.name: part for part in draft.previous.parts if part.table in KEYED_TABLES} if draft.previous else {}
    left = [part for name, part in before.items() if name not in now]
    stored = [part for part in draft.previous.state_parts if part.table == STATE_KEYS] if draft.previous else []
    if not stored or any(disk.fault(draft.source_of(part), part.checksum) for part in (*stored, *left)):
        return _count(draft, list(now.values()))
    counts = {Key(*key): rows for *key, rows in pl.read_parquet(draft.source_of(stored[0]), glob=False).iter_rows()}
    came = [part for name, part in now.items() if name not in before]
    return Counter(counts) + _count(draft, came) - _count(draft, left)


def write_key_counts(draft: Draft, counts: Counter[Key]) -> Part:
    rows = pl.DataFrame([(*key, rows) for key, rows in counts.items()], _SCHEMA, orient="row")
    return write_state_part(draft.staging, STATE_KEYS, rows.to_arrow())


def _count(draft: Draft, parts: Sequence[Part]) -> Counter[Key]:
    with scratch() as connection:
        return count_keys(connection, [(part.table, draft.source_of(part)) for part in parts if part.rows])
