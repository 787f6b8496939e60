-- Question: what are the curves of reward_vs, and what holds for each as a whole?
-- Grain: one row of reward_vs, with its group's size and the caveats that all of the group's rows have.
-- Caveat: runs whose steps count different things are never one group.
--   smooth is the length in bins of a moving mean of each run. With `source` 'stored', which serves only reward_vs's
--   defaults, DuckDB need not plan the way through the points, other groupings or a check of the arguments.
create or replace macro internal.group_curves(
    group_by, axis, phase, metric, bin_width, budget, run_ids, smooth := 1, source := 'any'
) as table
with stored_extents as (
    select * from internal.stored_extents(phase)
),

any_extents as (
    select * from internal.axis_extents(axis, phase, metric, budget)
),

stored_groups as (
    select n as member, n.variant as group_name from internal.named_runs n
),

any_groups as (
    select * from internal.run_groups(group_by, run_ids)
),

candidates as (
    select
        g.member, g.group_name, e.* exclude (run_id),
        dense_rank() over (order by g.member.environment, g.member.algorithm, g.group_name, e.unit) as group_number,
        -- An aborted run is drawn if there is no mean of its repeats to keep it out of.
        g.member.is_aborted and bool_or(not g.member.is_aborted and e.last_x is not null) over (
            partition by g.member.environment, g.member.algorithm
            order by g.group_name, g.member.variant_key range current row
        ) as is_aborted
    from (select source as wanted) arguments, query_table(source || '_groups') g
    join query_table(source || '_extents') e on e.run_id = g.member.run_id
    -- A number as budget or bin width has one unit: environment steps, if any of the runs has them.
    qualify axis <> 'auto' or e.unit is null or (internal.fixed_budget(budget) is null and bin_width is null)
        or not bool_or(e.unit is null and e.end_x is not null) over (partition by true)  -- as in strata
),

members as materialized (
    select
        *,
        case
            when budget::varchar = 'common' then arg_min(
                case when not is_aborted and end_x > 0 then end_x end,
                (internal.has_barely_begun(member.status, point_count), end_x)
            ) over (partition by member.environment, unit)
            else internal.fixed_budget(budget)
        end as cut_x
    from candidates
),

grouped as (
    select
        group_number,
        any_value(member.environment) as environment,
        any_value(member.algorithm) as algorithm,
        any_value(group_name) as variant,
        case
            when bin_width is null
                then internal.round_width(least(max(last_x), min(cut_x)), case when axis = 'seconds' then 0.001 else 1 end)
            when bin_width::double > 0 and max(last_x) / bin_width::double <= 1e6 then bin_width::double
            else error(concat('bin_width must be above 0 and give at most a million bins, not ', bin_width))
        end as width,
        count(*) as group_size,
        list_distinct(list(reward_kind)) as reward_kinds,
        any_value(unit) as unit,
        any_value(member.action_kind) as action_kind,
        axis = 'auto' and count(unit) > 0 as fell_back,
        internal.group_caveats(member, estimated) as own_caveats,
        list(member.name) filter (
            axis in ('steps', 'auto') and unit is null and phase = 'train' and metric is null
            and (cut_x is null or end_x < cut_x) and internal.ends_early(end_x, point_count, member.total_steps)
        ) as ending_early,
        bool_or(internal.may_be_clipped(member, reward_kind)) as clipped
    from members
    where last_x is not null and not is_aborted
    group by group_number
),

missing as (
    select
        group_number, count(*) filter (end_x is null and not is_aborted) as left_out,
        list(member.name) filter (is_aborted) as aborted
    from members
    group by group_number
),

-- One number holds both the group and the run, since each column of a key slows the largest aggregation.
widths as (
    select member.run_id as run_id, (group_number << 32) + row_number() over () as run_number, width, cut_x
    from members
    join grouped using (group_number)
    where not is_aborted
),

-- A stored bin counts as a point at its end, since the group's width is a whole number of such bins.
stored_sums as (
    select w.run_number, w.width, unnest(s.bins) * s.width as x, unnest(s.sums) as total, unnest(s.counts) as n
    from internal.stored_bins(phase) s
    join widths w on w.run_id = s.run_id
    where internal.summaries_serve(axis, metric, bin_width, budget)
),

any_sums as (
    select * from stored_sums

    union all

    select w.run_number, w.width, p.x, p.reward, 1
    from internal.axis_points(axis, phase, metric) p
    join widths w on w.run_id = p.run_id
    where not internal.summaries_serve(axis, metric, bin_width, budget)
        and p.x is not null and (budget is null or p.x <= w.cut_x)
),

binned as materialized (
    select run_number, run_number >> 32 as group_number, bin::bigint as bin, reward
    from (
        select run_number, ceil(case when x > 0 then x / width else 1 end) as bin, sum(total) / sum(n::double) as reward
        from query_table(source || '_sums')
        group by all
    )
),

spans as (
    select
        *,
        lead(bin) over run as next_bin,
        lead(reward) over run as next_reward
    from binned
    where run_number in (select run_number from binned group by run_number having count(*) <= max(bin) - min(bin))
    window run as (partition by run_number order by bin)
    qualify next_bin > bin + 1
),

filled as (
    select run_number, group_number, bin, reward from binned
    union all
    select run_number, group_number, gap, reward + (next_reward - reward) * (gap - bin) / (next_bin - bin)
    from (select *, unnest(range(bin + 1, next_bin)) as gap from spans)
),

smoothed as (
    select
        group_number, bin,
        avg(reward) over (
            partition by run_number order by bin rows between smooth // 2 preceding and (smooth - 1) // 2 following
        ) as reward
    from filled
),

averaged as (
    select
        group_number, bin, count(*) as run_count, avg(reward) as reward_mean, stddev_samp(reward) as deviation,
        min(reward) as lowest, max(reward) as highest
    from query_table(case when smooth > 1 then 'smoothed' else 'filled' end)
    group by group_number, bin
),

described as (
    select
        g.*,
        list_sort(list_distinct(flatten(list(g.reward_kinds) over (partition by g.environment)))) as rival_kinds,
        list_sort(list_distinct(list(g.unit) over (partition by g.environment))) as rival_units,
        [internal.caveat_when(g.group_size = 1, 'one_run')] || g.own_caveats || [
            internal.caveat_when(
                o.left_out > 0, case o.left_out when 1 then 'run_off_axis' else 'runs_off_axis' end,
                facts := [o.left_out::varchar, internal.left_out_text('no_' || replace(axis, 'auto', 'steps'))]
            ),
            internal.caveat_naming(o.aborted, 'aborted'),
            internal.caveat_naming(g.ending_early, 'ends_early'),
            internal.caveat_when(g.clipped, 'clipped'),
            internal.caveat_when(g.fell_back, 'counts_updates'),
            internal.caveat_when(
                count(distinct g.action_kind) over (partition by g.environment) > 1, 'mixed_actions'
            ),
            caps.caveat,
            case when axis in ('steps', 'auto') and g.unit is null then repeats.caveat end,
            case when metric is null then weights.caveat end,
            internal.caveat_when(len(rival_units) > 1, 'mixed_units', facts := [array_to_string(rival_units, ', ')]),
            internal.caveat_when(
                len(rival_kinds) > 1 and g.environment is not null, 'mixed_rewards',
                facts := [array_to_string(rival_kinds, ', ')]
            )
        ] as group_caveats
    from grouped g
    left join missing o on o.group_number = g.group_number
    left join internal.reward_weight_caveats(run_ids) weights on weights.environment = g.environment
    left join internal.repeat_caveats(run_ids) repeats on repeats.environment = g.environment
    left join internal.cap_caveats(run_ids) caps on caps.environment = g.environment
),

-- Each mention of the wordings is slow to plan, so that of a bin comes first in the list, with a gap for its count.
texts as (
    select
        *,
        internal.caveat_texts(
            [internal.caveat_when(true, 'fewer_runs', facts := ['{}', group_size::varchar])] || group_caveats
        ) as texts
    from described
),

worded as (
    select *, texts[1] as bin_note, internal.caveat_column(texts[2:]) as group_note from texts
),

any_fault as (
    select internal.argument_fault(phase, metric, budget, group_by) as fault
),

stored_fault as (
    select null::varchar as fault
)

select
    g.environment, g.algorithm, g.variant,
    round(a.bin * g.width, 9) as x,
    g.width as bin_width,
    a.reward_mean,
    a.reward_mean - a.margin as ci_low,
    a.reward_mean + a.margin as ci_high,
    a.run_count,
    case
        when a.run_count < g.group_size then concat_ws('; ', format(g.bin_note, a.run_count), g.group_note)
        else g.group_note
    end as caveat,
    coalesce(g.unit, case axis when 'episodes' then 'episode' when 'seconds' then 'second' else 'env_step' end) as unit,
    g.group_size, g.group_caveats, a.deviation, a.lowest, a.highest
from (select *, internal.t_margin(deviation, run_count) as margin from averaged) a
join worded g on g.group_number = a.group_number

-- A branch of its own, so that the arguments are checked even when there are no rows.
union all by name
select null::varchar as caveat
from query_table(source || '_fault')
where case
    when coalesce(axis, '') not in ('auto', 'steps', 'episodes', 'seconds', 'logged')
        then error(concat('axis must be auto, steps, episodes, seconds or logged, not ', coalesce(axis, 'NULL')))
    when not (bin_width::double > 0 and isfinite(bin_width::double))
        then error(concat('bin_width must be above 0, not ', bin_width))
    when fault is not null then error(fault)
    else false
end
order by environment, algorithm, variant, unit, x
-- Keeps a caller's filter from pruning that branch.
offset 0;
