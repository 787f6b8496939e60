-- Question: what did each compared run score, and if it has no score that counts, why not?
-- Grain: one compared run among run_ids. The columns are those of scored_runs, and some that scores shows.
-- Caveat: a budget has one unit: environment steps if any of the runs has them, else the commonest. A common budget has
--   one for each environment. An aborted run counts only if none of its repeats in the group has a curve.
create or replace macro internal.run_scores(phase, metric, budget, group_by, run_ids) as table
with grouped_runs as materialized (
    select member, group_name from internal.run_groups(group_by, run_ids)
),

-- The stored summaries serve unless there is a metric or a budget.
extents as (
    select
        run_id, min(unit) as unit, max(x) as last_x, count(*) as point_count, avg(reward) as mean_reward,
        bool_or(estimated) as estimated
    from internal.scored_points(phase, metric)
    where metric is not null or budget is not null
    group by run_id
),

measured as (
    select
        g.member, g.group_name, e.unit, e.last_x, e.mean_reward, s.final_reward as stored_score,
        coalesce(s.reward_kind, 'metric') as reward_kind,
        coalesce(e.point_count, s.point_count) as point_count,
        coalesce(s.last_env_step, case when e.unit = 'env_step' then e.last_x end) as last_env_step,
        coalesce(s.last_update, case when e.unit = 'update' then e.last_x end) as last_update,
        coalesce(s.env_step_estimated, e.estimated) as env_step_estimated,
        s.run_jumps,
        coalesce(s.run_id, e.run_id) is not null as has_curve,
        g.member.is_aborted and bool_or(has_curve and not g.member.is_aborted) over (
            partition by g.member.environment, g.member.algorithm, g.group_name, g.member.variant_key
        ) as stays_out,
        case when budget::varchar = 'common' then g.member.environment end as scope
    from grouped_runs g
    left join extents e on e.run_id = g.member.run_id
    left join internal.scored_curves(phase) s on s.run_id = g.member.run_id and metric is null
),

units as (
    select
        scope, unit,
        arg_min(last_x, (internal.has_barely_begun(member.status, point_count), last_x)) filter (last_x > 0) as shortest
    from measured
    where budget is not null and last_x is not null and not stays_out
    group by scope, unit
    qualify row_number() over (partition by scope order by unit = 'env_step' desc, count(*) desc, unit) = 1
),

limited as materialized (
    select
        m.*, m.member.run_id as run_id, u.unit as budget_unit,
        case when m.unit = u.unit then coalesce(internal.fixed_budget(budget), u.shortest) end as applied
    from measured m
    left join units u on u.scope is not distinct from m.scope
),

run_budgets as (
    select run_id, case when wanted is null then last_x else applied end::double as budget
    from (select budget::varchar as wanted) arguments, limited
),

scored as (
    select
        l.*, w.interpolated,
        case when wanted is null then coalesce(l.stored_score, w.score, l.mean_reward) else w.score end as final_reward,
        wanted is not null as is_cut
    from (select budget::varchar as wanted) arguments, limited l
    left join internal.window_scores(phase, metric, 'run_budgets') w on w.run_id = l.run_id
)

select
    member, group_name, final_reward, reward_kind, point_count,
    case when is_cut then case when unit = 'env_step' then least(last_x, applied)::bigint end
        else coalesce(member.total_steps, last_env_step) end as total_steps,
    last_env_step, env_step_estimated,
    case when is_cut and unit = 'update' then least(last_x, applied)::bigint else last_update end as last_update,
    run_jumps, final_reward is not null and not stays_out as counts,
    is_cut, coalesce(interpolated, false) as interpolated, applied, case when is_cut then budget_unit end as budget_unit,
    case
        when not has_curve and metric is not null then 'no_metric'
        when not has_curve and phase = 'eval' then 'no_eval_reward'
        when not has_curve then 'no_reward'
        when stays_out then 'aborted'
        when final_reward is not null then null
        when applied is null then 'other_unit'
        when last_x > applied then 'past_budget'
        else 'short_of_budget'
    end as left_out
from scored

-- A branch of its own, so that the arguments are checked even when there are no rows.
union all by name
select null::varchar as left_out
from (select internal.argument_fault(phase, metric, budget, group_by) as fault)
where case when fault is not null then error(fault) else false end
-- Keeps a caller's filter from pruning that branch.
offset 0;
