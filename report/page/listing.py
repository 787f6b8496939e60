"""The page's lists: runs, their settings and metrics, their history, and what is wrong with them."""

from runlake.report.page.series import REWARD_QUANTITY
from runlake.report.runs.details import Record, records
from runlake.report.runs.naming import among
from runlake.warehouse.catalog import Connection, literal

_RUNS = f"""
    with curves as (
        select run_id, list(distinct {REWARD_QUANTITY}) as rewards from internal.curve_summaries group by run_id
    ),
    ratings as (
        select run_id, max(try_cast(value as double)) filter (key = 'elo') as elo
        from run_attributes
        anti join (from configs where key = 'self_play' and value is null) using (run_id)
        where kind = 'self_play'
        group by run_id
    ),
    rated as (
        select distinct run_id from metrics semi join ratings using (run_id) where tag = 'Self-play/ELO'
    ),
    labels as (
        select run_id, map(list(key), list(value)) as labels from run_attributes where kind = 'label' group by run_id
    ),
    faults as (
        select run_id, count(*) as unreadable from problems where severity = 'error' group by run_id
    )
    select
        r.run_id, coalesce(r.name, r.run_id) as name, r.path, r.framework, r.environment, r.algorithm,
        r.seed::varchar as seed, r.mode, r.status, r.source_state,
        strftime(r.started_at, '%Y-%m-%d %H:%M') as started, s.total_steps,
        case when r.mode = 'train' then s.final_reward else s.mean_reward end as score,
        ratings.elo, rated.run_id is not null as has_elo_curve, labels.labels, faults.unreadable,
        coalesce(curves.rewards, []) as rewards,
        internal.left_out_text(
            replace(internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of), '_of', '')
        ) as left_out
    from runs r
    join run_summary s using (run_id)
    left join curves using (run_id)
    left join ratings using (run_id)
    left join rated using (run_id)
    left join labels using (run_id)
    left join faults using (run_id)
    order by
        r.started_at desc nulls last, regexp_replace(r.path, '\\d+', '', 'g') desc, length(r.path) desc, r.path desc,
        r.run_id
"""
_TAGS = """
    select r.environment, m.tag, count(*) as run_count
    from (select distinct run_id, tag from metrics where not superseded) m join runs r using (run_id)
    group by all
    order by run_count desc, m.tag, r.environment
"""
_SETTINGS = """
    with texts as (
        select run_id, key, internal.setting_text(value, value_number) as text, incidental
        from configs where {chosen}
    ),
    differing as (
        select key from texts
        group by key
        having not bool_and(incidental)
            and (min(text) <> max(text) or count(*) < (select count(distinct run_id) from texts))
    )
    select run_id, map(list(key order by key), list(text order by key)) as settings
    from texts semi join differing using (key)
    group by run_id
    order by run_id
"""
_DETAILS = """
    with settings as (
        select run_id, list([key, coalesce(value, 'null'), incidental::varchar] order by incidental, key) as settings
        from configs where {chosen} group by run_id
    ),
    attributes as (
        select run_id, list([kind, key, value] order by kind, key) as attributes
        from run_attributes where {chosen} group by run_id
    ),
    tags as (
        select run_id, list(distinct tag order by tag) as tags
        from metrics where {chosen} and not superseded group by run_id
    )
    select
        r.run_id, r.framework_version, r.inferred,
        r.duration_seconds, r.step_budget, r.total_steps_estimated, r.parent_run_id, r.duplicate_of, r.part_of,
        s.final_reward, s.best_reward, s.mean_reward,
        coalesce(settings.settings, []) as settings, coalesce(attributes.attributes, []) as attributes,
        coalesce(tags.tags, []) as tags
    from (from runs where {chosen}) r
    join run_summary s using (run_id)
    left join settings using (run_id)
    left join attributes using (run_id)
    left join tags using (run_id)
    order by r.started_at desc nulls last, r.run_id
"""
_CHECKPOINTS = """
    select
        c.run_id, c.step, c.step_unit, c.env_step, c.score, c.score_kind, c.path, c.bytes, c.file_exists, c.is_final,
        c.is_replaced, b.run_id is not null and c.score is not null as is_best, b.caveat
    from internal.checkpoint_scores c
    left join best_checkpoints b on b.run_id = c.run_id and b.step is not distinct from c.step
        and b.path is not distinct from c.path and b.score is not distinct from c.score
    where {chosen}
    order by b.run_id is null, c.run_id, c.step, c.path
"""
_FINDINGS = """
    select * from (
        select severity, run_id, finding as kind, detail, null as path, null as line from run_health
        union all
        select severity, run_id, code, message, path, line from problems
    )
    order by list_position(['error', 'warning'], severity), count(*) over (partition by kind), kind, path, line, run_id
"""
_HISTORY = """
    select * replace (strftime(started_at, '%Y-%m-%d %H:%M') as started_at)
    from internal.history_of({run_ids})
    order by position desc, environment
"""


def list_runs(connection: Connection) -> list[Record]:
    """The latest comes first. Runs with no start time follow, the highest number in the name first."""
    return records(connection, _RUNS)


def list_tags(connection: Connection) -> list[Record]:
    return records(connection, _TAGS)


def differing_settings(connection: Connection, run_ids: list[str] | None = None) -> list[Record]:
    """Return each chosen run's settings, less those that all share. A run with none left has no row."""
    return records(connection, _SETTINGS.format(chosen=among(run_ids)))


def list_details(connection: Connection, run_ids: list[str] | None = None) -> list[Record]:
    return records(connection, _DETAILS.format(chosen=among(run_ids)))


def list_checkpoints(connection: Connection, run_ids: list[str] | None = None) -> list[Record]:
    """Each run's best comes before all others."""
    return records(connection, _CHECKPOINTS.format(chosen=among(run_ids, "c.run_id")))


def list_findings(connection: Connection) -> list[Record]:
    """Return health findings and problems as one list, the gravest first, and of those the rarest."""
    return records(connection, _FINDINGS)


def list_history(connection: Connection, run_ids: list[str] | None = None) -> list[Record]:
    return records(connection, _HISTORY.format(run_ids=literal(run_ids)))


def last_ingest(connection: Connection) -> str | None:
    ((ended,),) = connection.execute("select strftime(max(ended_at), '%Y-%m-%d %H:%M UTC') from ingests").fetchall()
    return None if ended is None else str(ended)
