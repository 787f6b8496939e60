"""All that `runlake show` says of one run."""

from typing import Any, NamedTuple

from runlake.warehouse.catalog import Connection, literal

Record = dict[str, Any]

_FACTS = """
    select r.* exclude (started_at, ended_at), strftime(r.started_at, '%Y-%m-%d %H:%M UTC') as started,
        internal.run_location(r.source, r.path) as location, s.final_reward, s.best_reward, s.mean_reward,
        s.reward_kind,
        parent.name as parent, original.name as original, whole.name as whole,
        (select count(*) from configs where run_id = {run}) as setting_count,
        (select caveat from best_checkpoints where run_id = {run}) as checkpoint_caveat
    from runs r join run_summary s using (run_id)
    left join runs parent on parent.run_id = r.parent_run_id
    left join runs original on original.run_id = r.duplicate_of
    left join runs whole on whole.run_id = r.part_of
    where r.run_id = {run}
"""
_CURVE = """
    select min(unit) as unit, avg(x) as x, avg(reward) as value, max(x) as last
    from (
        select *, floor(x::double * {bins} / (max(x) over () + 1)) as bin
        from internal.scored_points('train', {metric}) where run_id = {run} and x is not null
    )
    group by bin order by bin
"""
_UNUSUAL = """
    with peers as (
        select r.run_id from runs r, runs own
        where own.run_id = {run} and r.run_id <> own.run_id and r.duplicate_of is null and r.part_of is null
            and (r.environment, r.framework, r.algorithm, r.mode)
                is not distinct from (own.environment, own.framework, own.algorithm, own.mode)
            and r.run_id in (select run_id from configs)
    ),
    pairs as (select {run} as run_a, run_id as run_b from peers),
    differing as (
        select key, if(type_a = 'null', null, value_a) as value_a, if(type_b = 'null', null, value_b) as value_b,
            count(*) as runs
        from internal.setting_differences('pairs')
        where not (is_incidental or is_unwritten) and type_a <> 'absent' and not (type_a = 'null' and type_b = 'absent')
            and not regexp_matches(key, '(initialize_from|init_path)$')  -- the facts say where it started from
        group by all
    )
    select key, coalesce(value_a, 'unset') as value,
        arg_max(coalesce(value_b, 'unset'), (runs, coalesce(value_b, ''))) as usual,
        max(runs) as usual_count, (select count(*) from peers) as peer_count
    from differing
    group by key, value_a
    having 2 * sum(runs) >= peer_count
    order by key
"""
_FINDINGS = """
    select severity, detail from run_health where run_id = {run}
    union all
    select severity, concat(path, ': ', message) from problems
    where run_id = {run} and severity <> 'info' and code <> 'stale_status'
    order by all
"""


class Details(NamedTuple):
    facts: Record
    attributes: list[Record]
    reward_curve: list[Record]
    elo_curve: list[Record]
    unusual_settings: list[Record]
    """Those in which it differs from at least half of the other runs of its environment, trainer and algorithm."""
    findings: list[Record]


def records(connection: Connection, query: str) -> list[Record]:
    result = connection.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def details_of(connection: Connection, run_id: str, bins: int) -> Details:
    def ask(query: str, metric: str = "null") -> list[Record]:
        return records(connection, query.format(run=literal(run_id), bins=bins, metric=metric))

    attributes = ask("select kind, key, value from run_attributes where run_id = {run} order by all")
    is_self_play = any(attribute["kind"] == "self_play" for attribute in attributes)
    elo_curve = ask(_CURVE, "'Self-play/ELO'") if is_self_play else []
    return Details(ask(_FACTS)[0], attributes, ask(_CURVE), elo_curve, ask(_UNUSUAL), ask(_FINDINGS))
