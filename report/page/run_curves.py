"""Each run's own curves, averaged down to a number of points."""

from typing import NamedTuple

import numpy as np

from runlake.report.curves import AXIS_TITLES, Numbers
from runlake.warehouse.catalog import Connection

# Rewards of one kind share the axis that most of them have, the earlier in the list on a tie.
_QUERY = """
with extents as (
    select
        run_id, phase, reward_kind, count(*) as logged, any_value(step_unit) as unit,
        [count(env_step), count(episode), count(step), count(elapsed_seconds)] as coverage,
        list_position(coverage, list_max(coverage)) as choice,
        [min(env_step), min(episode), min(step), min(elapsed_seconds)][choice] as first,
        [max(env_step), max(episode), max(step), max(elapsed_seconds)][choice] as last,
        bool_or(env_step_estimated) and choice = 1 as estimated
    from reward_curves
    group by run_id, phase, reward_kind
),

numbered as materialized (
    select *, row_number() over (order by run_id, phase desc, reward_kind desc) as series
    from extents
    where first is not null
),

placed as (
    select
        e.series, p.reward,
        case e.choice when 1 then p.env_step when 2 then p.episode when 3 then p.step else p.elapsed_seconds end as x,
        case when e.logged <= $most then x
            else least($most - 1, floor((x - e.first) * $most / greatest(e.last - e.first, 1e-9))) end as bin,
        case when e.logged <= $most then p.episode end as tie
    from reward_curves p
    join numbered e using (run_id, phase, reward_kind)
    where x is not null
),

binned as (
    select series, avg(x) as x, tie, avg(reward) as reward from placed group by series, bin, tie
),

lists as (
    select series, list(x order by x, tie) as xs, list(reward order by x, tie) as rewards from binned group by series
)

select run_id, phase, reward_kind, choice, unit, estimated, logged, xs, rewards
from numbered join lists using (series)
order by series
"""


class RunCurve(NamedTuple):
    phase: str
    reward_kind: str
    axis: str
    """steps, episodes, logged (the trainer's own counter) or seconds."""
    unit: str | None
    axis_title: str
    estimated: bool
    logged: int
    """How many points there were before averaging."""
    x: Numbers
    reward: Numbers


def read_run_curves(connection: Connection, most: int) -> dict[str, list[RunCurve]]:
    """Return each run's curves, the training curve first. A longer curve becomes the means of `most` bins."""
    found: dict[str, list[RunCurve]] = {}
    rows = connection.execute(_QUERY.replace("$most", f"{most:d}")).fetchall()
    for run_id, phase, kind, choice, unit, estimated, logged, x, reward in rows:
        axis = ("steps", "episodes", "logged", "seconds")[choice - 1]
        title = f"Logged step ({unit or 'unit unknown'})" if axis == "logged" else AXIS_TITLES[axis]
        curve = RunCurve(phase, kind, axis, unit, title, bool(estimated), logged, np.array(x), np.array(reward))
        found.setdefault(run_id, []).append(curve)
    return found
