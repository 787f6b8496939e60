"""Setting and removing the user's own labels, under the writer's lock."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import polars as pl

from runlake.core.config import Settings
from runlake.core.errors import RunlakeError
from runlake.flows.history.linking import link_changed
from runlake.flows.history.opening import Stored, open_stored
from runlake.flows.history.tags import KEY, SCHEMA
from runlake.flows.ingest import Observer, changing
from runlake.flows.publish.commit import Change, publish
from runlake.flows.read.runner import Runner
from runlake.warehouse import catalog
from runlake.warehouse.catalog import Connection, literal
from runlake.warehouse.snapshot.commit import Draft
from runlake.warehouse.snapshot.store import Snapshot, Warehouse


class Tagged(NamedTuple):
    run_count: int
    dropped: list[tuple[str, str, str]]
    """The run's name, the key and the value of each tag that was removed, or replaced by another value."""


def tag(
    settings: Settings,
    choose: Callable[[Connection], Collection[str]],
    labels: Mapping[str, str],
    removed: Collection[str],
    observer: Observer,
) -> Tagged:
    """Publish a snapshot with these changes. The runs are chosen under the lock, since an ingest may change ids."""
    warehouse = Warehouse(settings.warehouse)
    warehouse.current()
    with changing(warehouse, settings, observer) as recovery:
        stored = open_stored(warehouse.current())
        if stored.notes:  # the runs cannot be chosen from damaged files
            _publish(warehouse, stored)
            recovery += stored.notes
            stored = open_stored(warehouse.current())
        with catalog.connect(warehouse.current()) as connection:
            run_ids = sorted(choose(connection))
            new = _new_rows(connection, run_ids, labels)
            unwanted = pl.concat([_rows_to_remove(connection, run_ids, key) for key in removed] + [new.select(KEY)])
        rows = stored.tags.rows
        dropped = rows.join(unwanted, on=KEY, how="semi").join(new, on=[*KEY, "value"], how="anti")
        stored.tags.replace(pl.concat([rows.join(unwanted, on=KEY, how="anti"), new]))
        _publish(warehouse, stored)
    for sentence in recovery:
        observer.say(sentence)
    return Tagged(len(run_ids), dropped.select("name", "key", "value").sort("name", "key").rows())


def _new_rows(connection: Connection, run_ids: list[str], labels: Mapping[str, str]) -> pl.DataFrame:
    query = f"select run_id, coalesce(name, run_id) as name, path from runs where run_id in {_among(run_ids)}"
    runs = _texts(connection.execute(query).fetchall(), ["run_id", "name", "path"])
    if labels and runs.height < len(run_ids):
        raise RunlakeError("A run that has left the warehouse can only lose its tags. Nothing was changed.")
    pairs = _texts(list(labels.items()), ["key", "value"])
    return runs.join(pairs, how="cross").with_columns(tagged_at=datetime.now(UTC)).select(SCHEMA.names()).cast(SCHEMA)


def _rows_to_remove(connection: Connection, run_ids: list[str], key: str) -> pl.DataFrame:
    """Those of a run's copies and pieces go too, or they would show on it next."""
    wanted = f"key = {literal(key)} and run_id in {_among(run_ids)}"
    query = f"""
        select tagged_run_id as run_id, key from internal.reaching_tags where {wanted}
        union select run_id, key from internal.run_tags where {wanted}
    """
    if (rows := _texts(connection.execute(query).fetchall(), KEY)).height:
        return rows
    is_ruled = connection.execute(f"from run_attributes where kind = 'label' and {wanted} limit 1").fetchall()
    cause = "comes from a rule, so change it in runlake.toml" if is_ruled else "is on none of these runs"
    raise RunlakeError(f"The label {key!r} {cause}. Nothing was changed.")


def _texts(rows: Sequence[tuple[str, ...]], names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _among(run_ids: list[str]) -> str:
    return f"(select unnest({literal(run_ids)}::varchar[]))"


def _publish(warehouse: Warehouse, stored: Stored) -> Snapshot:
    previous = warehouse.current()
    # The user's views may name a label, so the next ingest tries them again.
    has_views = previous.extras.views or any(row["code"] == "user_view" for row in stored.state.problems)
    digest = "" if has_views else previous.manifest.extras_digest
    change = Change(stored.sound, [], set(), previous.extras, digest, stored.holdings, stored.tags)
    with Draft(warehouse, previous) as draft:
        stored.state.save(draft.staging)
        link_changed(stored.state, partial(change.rows_of, draft=draft), draft.staging)
        return publish(draft, stored.state, change, Runner())
