"""Runs' scores under each value of a setting."""

from typing import NamedTuple

from runlake.report.comparison.scoring import Scoring
from runlake.warehouse.catalog import Connection, literal


class Effect(NamedTuple):
    """The runs of one method in one environment that have one value of the setting."""

    environment: str | None
    method: str
    value: str | None
    """None for runs that lack the setting."""
    number: float | None
    scores: list[float]
    mean: float
    deviation: float | None
    margin: float | None
    """Half of the 95% Student t interval."""
    caveats: list[str]


def varying_settings(connection: Connection, run_ids: list[str] | None) -> list[str]:
    """Return the settings that differ among runs of one algorithm in one environment: well known and varied first.

    One that only gives the runs' budgets comes last.
    """
    query = f"""
        select name
        from (
            select coalesce(c.parameter, c.key) as name, bool_or(c.parameter is not null) as is_known,
                   count(distinct internal.setting_text(c.value, c.value_number)) as value_count,
                   bool_and(c.value_number is not distinct from r.step_budget and r.step_budget > 0) as is_budget
            from internal.run_groups('algorithm', {literal(run_ids)}) g
            join configs c on c.run_id = g.member.run_id and not c.incidental
            join runs r on r.run_id = c.run_id
            group by g.member.environment, g.member.algorithm, c.key, c.parameter
            having value_count > 1
        )
        group by name
        order by bool_and(is_budget) is true, bool_or(is_known) desc, sum(value_count) desc, name
    """
    return [name for (name,) in connection.execute(query).fetchall()]


def known_settings(connection: Connection) -> list[str]:
    query = """
        select parameter from configs where parameter is not null
        union select key from configs
        union select key from run_attributes where kind = 'label'
        order by 1
    """
    return [name for (name,) in connection.execute(query).fetchall()]


def read_effects(connection: Connection, scoring: Scoring, run_ids: list[str] | None, setting: str) -> list[Effect]:
    """Return the effects in the order of their values: numbers, then texts, then the runs with none."""
    prefix = literal(f"{setting}=")
    query = f"""
        with valued as (
            select member.run_id as run_id,
                   case when starts_with(group_name, {prefix}) then group_name[length({prefix}) + 1:] end as value
            from internal.run_groups({literal(setting)}, {literal(run_ids)})
        ),
        effects as (
            select environment, method, value, list(score order by score) as scores, avg(score) as mean,
                   stddev_samp(score) as deviation, internal.t_margin(stddev_samp(score), count(*)) as margin
            from scores({scoring.arguments(run_ids)})
            join valued using (run_id)
            where score is not null
            group by environment, method, value
        )
        select e.environment, e.method, e.value,
               case when isfinite(try_cast(e.value as double)) then try_cast(e.value as double) end as number,
               e.scores, e.mean, e.deviation, e.margin, coalesce(m.caveats, [])
        from effects e
        left join internal.method_scores({scoring.arguments(run_ids)}) m
            on m.method = e.method and m.environment is not distinct from e.environment
        order by lower(e.environment), e.environment, number, e.value, e.method
    """
    return [Effect(*row) for row in connection.execute(query).fetchall()]
