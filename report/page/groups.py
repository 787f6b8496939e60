"""Groups of runs, under the names and colours that the figures give them, and their mean curves."""

from collections.abc import Sequence

import numpy as np

from runlake.report.colors import PALETTE, method_colors
from runlake.report.curves import Choices, Curve, Numbers, read_curves
from runlake.report.page.series import METRIC, Axis
from runlake.report.runs.details import Record, records
from runlake.report.runs.naming import among
from runlake.report.selection import ListedRun
from runlake.warehouse.catalog import Connection, literal

_GROUPS = """
    with members as (
        select
            g.member.environment as environment, m.method, m.algorithm, m.group_name, g.member.run_id as run_id,
            s.final_reward, g.member.elo as elo,
            g.member.is_aborted and bool_or(not g.member.is_aborted) over (
                partition by g.member.environment, m.method, g.member.variant_key
            ) as stays_out
        from internal.run_groups({group_by}, null) g
        join internal.methods({group_by}) m
            on m.group_name = g.group_name
            and m.environment is not distinct from g.member.environment
            and m.algorithm is not distinct from g.member.algorithm
        left join internal.curve_summaries s on s.run_id = g.member.run_id and s.is_main
    )
    select
        environment, method, [environment, algorithm, group_name] as "group", list(run_id order by run_id) as run_ids,
        coalesce(list(run_id order by run_id) filter (stays_out), []) as cut_short,
        coalesce(avg(elo), avg(final_reward) filter (not stays_out)) as score
    from members
    group by environment, method, algorithm, group_name
    order by row_number() over (partition by environment order by score desc nulls last, method), environment
"""
_KEYS = """
    select key from (
        select key, 1 as priority from run_attributes where kind = 'label' and key <> 'variant'
        union all
        select key, 2 from configs where not incidental group by key having min(value) <> max(value)
    )
    where not internal.is_built_in_grouping(key)
    group by key
    order by min(priority), key
"""


def list_groups(connection: Connection, group_by: str) -> list[Record]:
    """The best of each environment come first. `color` is a place in the palette. `group` names its curves."""
    groups = records(connection, _GROUPS.format(group_by=literal(group_by)))
    colors = method_colors(connection, group_by)
    return [group | {"color": PALETTE.index(colors[group["method"]])} for group in groups]


def grouping_keys(connection: Connection) -> list[str]:
    """Return what runs can be grouped by, besides variant and algorithm. Of the settings, only those that vary."""
    return ["run", "config", *(key for (key,) in connection.execute(_KEYS).fetchall())]


def grouping_labels(connection: Connection) -> list[str]:
    """Return the labels that part the runs into groups, unlike a note, with those that most runs have first."""
    query = """
        select key from run_attributes
        where kind = 'label' and not internal.is_built_in_grouping(key)
        group by key
        having count(distinct value) between 2 and count(*) - 1
        order by count(*) desc, key
    """
    return [key for (key,) in connection.execute(query).fetchall()]


def mean_curves(
    connection: Connection, group_by: str, quantity: str, axis: Axis, runs: Sequence[ListedRun] | None = None
) -> list[Record]:
    """On the axis of steps, a group that has none is drawn on its logged steps."""
    metric = quantity.removeprefix(METRIC) if quantity.startswith(METRIC) else None
    choices = Choices(group_by, "auto" if axis == "steps" else axis, "eval" if quantity == "eval" else "train", metric)
    curves = _curves(connection, choices, runs)
    if axis == "steps" and _some_lack_steps(connection, choices, runs):
        drawn = {curve.group for curve in curves}
        curves += [one for one in _curves(connection, choices._replace(axis="logged"), runs) if one.group not in drawn]
    return [_mean_curve(curve) for curve in curves]


def _curves(connection: Connection, choices: Choices, runs: Sequence[ListedRun] | None) -> list[Curve]:
    return [curve for curves in read_curves(connection, choices, runs).values() for curve in curves]


def _some_lack_steps(connection: Connection, choices: Choices, runs: Sequence[ListedRun] | None) -> bool:
    extents = f"internal.axis_extents('auto', {literal(choices.phase)}, {literal(choices.metric)}, null)"
    chosen = among(None if runs is None else [run.run_id for run in runs])
    return bool(connection.execute(f"from {extents} where end_x is null and {chosen} limit 1").fetchall())


def _mean_curve(curve: Curve) -> Record:
    columns = {"value": curve.mean}
    if curve.group_size > 1:
        columns |= {"counts": curve.run_counts, "lowest": curve.lowest, "highest": curve.highest}
        columns |= {"ci_low": curve.low, "ci_high": curve.high}
    facts = {"environment": curve.environment, "group": curve.group, "unit": curve.unit, "size": curve.group_size}
    rounded = {name: _six_digits(values).tolist() for name, values in columns.items()}
    return {**facts, "caveats": curve.caveats, "x": curve.x.tolist(), **rounded}


def _six_digits(values: Numbers) -> Numbers:
    """Round to significant digits, but never to tens."""
    with np.errstate(all="ignore"):
        decimals = np.maximum(0, 5 - np.floor(np.log10(np.abs(values))))
        return np.where(decimals <= 22, np.round(values * 10**decimals) / 10**decimals, values)
