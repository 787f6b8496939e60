"""Each run's own points of a reward or a metric, averaged down to a number of them."""

from typing import Literal, NamedTuple

from runlake.report.runs.details import Record, records
from runlake.report.runs.naming import among, with_pieces
from runlake.warehouse.catalog import Connection, literal

METRIC = "tag:"
"""A quantity is train, eval (evaluation rounds), test (the episodes of a test), or a tag after this prefix."""
Axis = Literal["steps", "logged", "episodes", "seconds"]
REWARD_QUANTITY = "case when phase = 'train' then 'train' when reward_kind = 'evaluation' then 'eval' else 'test' end"

_REWARDS = f"""
    select
        run_id, {REWARD_QUANTITY} as quantity, reward as value, step_unit, env_step_estimated as estimated,
        env_step as steps, step as logged, episode as episodes, elapsed_seconds as seconds
    from internal.reward_points
    where {{chosen}}
"""
_METRICS = f"""
    select
        run_id, '{METRIC}' || tag as quantity, value, step_unit, env_step_estimated as estimated,
        env_step as steps, step as logged, case when step_unit = 'episode' then step end as episodes,
        elapsed_seconds as seconds
    from internal.metric_points({{tag}}, every_tag := {{tag}} is null, logged_by := {{logged_by}})
"""
_NOT_FINITE = f"""
    select run_id, '{METRIC}' || tag as quantity, count(*) as not_finite
    from metrics
    where {{chosen}} and not superseded and not isfinite(value)
    group by all
"""

# A long series is cut into bins along the axis that most of its points have, so that all axes share the bins.
_SERIES = """
    with points as {keeping} (
        select * from ({points}) where {wanted}
    ),
    extents as materialized (
        select
            run_id, quantity, row_number() over () as series, count(*) as point_count, bool_or(estimated) as estimated,
            mode(step_unit) as unit,
            [min(steps), min(logged), min(episodes), min(seconds)] as firsts,
            [max(steps), max(logged), max(episodes), max(seconds)] as lasts,
            list_transform(
                [count(steps), count(logged), count(episodes), count(seconds)],
                lambda placed, axis: case when lasts[axis] > firsts[axis] then placed else 0 end
            ) as coverage,
            list_position(coverage, list_max(coverage)) as choice,
            firsts[choice] as first, lasts[choice] as last
        from points
        group by run_id, quantity
    ),
    placed as (
        select
            e.series, p.value, p.steps, p.logged, p.episodes, p.seconds,
            case e.choice when 1 then p.steps when 2 then p.logged when 3 then p.episodes else p.seconds end as x,
            case when e.point_count <= {most} then row_number() over ()
                else least({most} - 1, floor((x - e.first) * {most} / greatest(e.last - e.first, 1e-9))) end as bin
        from points p join extents e using (run_id, quantity)
    ),
    binned as (
        select
            series, bin, avg(x) as x, avg(value) as value,
            round(avg(steps), 1) as steps, round(avg(logged), 1) as logged, round(avg(episodes), 1) as episodes,
            round(avg(seconds), 3) as seconds
        from placed
        group by series, bin, x is null
    ),
    lists as (
        select series, list(
            {{'x': x, 'episodes': episodes, 'seconds': seconds, 'bin': bin, 'steps': steps, 'logged': logged,
              'value': {value}}}
        ).list_sort() as rows
        from binned
        group by series
    )
    select
        run_id, quantity, point_count, not_finite, estimated, unit,
        [one.value for one in rows] as value,
        case when firsts[1] is not null then [one.steps for one in rows] end as steps,
        case when firsts[2] is not null and unit is distinct from 'env_step' then [one.logged for one in rows] end
            as logged,
        case when firsts[3] is not null then [one.episodes for one in rows] end as episodes,
        case when firsts[4] is not null then [one.seconds for one in rows] end as seconds
    from extents join lists using (series) left join ({undrawn}) using (run_id, quantity)
    order by run_id, quantity
"""
_SIX_DIGITS = "case when abs(value) >= 1e5 then round(value) else printf('%.6g', value)::double end"


class Window(NamedTuple):
    axis: Axis
    start: float
    end: float


def series_of_runs(
    connection: Connection, run_ids: list[str], quantity: str, most: int, window: Window | None = None
) -> list[Record]:
    """Return a series for each of these runs that has the quantity, with its values in full precision."""
    logged_by = with_pieces(connection, run_ids)
    if quantity.startswith(METRIC):
        tag = literal(quantity.removeprefix(METRIC))
        points = _METRICS.format(tag=tag, logged_by=literal(logged_by))
        undrawn = _NOT_FINITE.format(chosen=f"tag = {tag} and {among(run_ids)}")
    else:
        # DuckDB applies this form as it reads, and `in` only afterwards, which takes three times as long.
        chosen = f"list_position({literal(logged_by)}, logged_by) is not null and quantity = {literal(quantity)}"
        points, undrawn = _REWARDS.format(chosen=chosen), _NOT_FINITE.format(chosen="false")
    wanted = among(run_ids)
    if window:
        wanted += f" and {window.axis} between {literal(window.start)} and {literal(window.end)}"
    query = _SERIES.format(
        points=points, undrawn=undrawn, keeping="materialized", wanted=wanted, most=most, value="value"
    )
    return records(connection, query)


def all_series(connection: Connection, kind: Literal["rewards", "metrics"], most: int) -> list[Record]:
    """Return every run's series of one kind, with values rounded to six digits."""
    points = _METRICS.format(tag="null", logged_by="null") if kind == "metrics" else _REWARDS.format(chosen="true")
    undrawn = _NOT_FINITE.format(chosen="true" if kind == "metrics" else "false")
    query = _SERIES.format(
        points=points, undrawn=undrawn, keeping="not materialized", wanted="true", most=most, value=_SIX_DIGITS
    )
    return records(connection, query)


def series_lengths(connection: Connection, kind: Literal["rewards", "metrics"]) -> list[int]:
    """Return about how many points each series of `all_series` has."""
    if kind == "metrics":
        query = "select count(*) from metrics where not superseded group by run_id, tag"
    else:
        query = "select point_count from internal.curve_summaries"
    return [length for (length,) in connection.execute(query).fetchall()]
