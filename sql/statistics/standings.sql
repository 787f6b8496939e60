-- Question: what did each group of runs score, and why might that not be comparable within its environment?
-- Grain: one group with a run that counts. `scored_table` names a table with the columns of scored_runs, for the runs in
--   run_ids. `pooled` words the caveats for statistics over environments.
create or replace macro internal.standings(scored_table, run_ids, pooled := false) as table
with scored as materialized (
    select *, dense_rank() over (order by member.environment, member.algorithm, group_name) as group_number
    from query_table(scored_table)
),

grouped as (
    select
        group_number,
        any_value(member.environment) as environment,
        any_value(member.algorithm) as algorithm,
        any_value(group_name) as variant,
        any_value(method) as method,
        count(*) as run_count,
        list_sort(list(final_reward)) as scores,
        avg(final_reward) as score,
        avg(e.final_evaluation) as evaluation,
        bool_or(member.self_play and reward_kind <> 'metric') as self_play,
        avg(member.elo) filter (reward_kind <> 'metric') as elo,
        bool_or(is_cut) as is_cut,
        bool_or(interpolated) as interpolated,
        min(total_steps) as steps_min,
        max(total_steps) as steps_max,
        count(total_steps) < count(*) as lacks_steps,
        min(last_update) as updates_min,
        max(last_update) as updates_max,
        count(last_update) = count(*) as counts_updates,
        not bool_or(is_cut) and coalesce(
            steps_min < 0.9 * steps_max, case when counts_updates then updates_min < 0.9 * updates_max end,
            min(point_count) < 0.9 * max(point_count)
        ) as lengths_differ,
        list(distinct reward_kind) as reward_kinds,
        internal.group_caveats(member, env_step_estimated) as own_caveats,
        list(member.name) filter (not is_cut and internal.ends_early(last_env_step, point_count, total_steps))
            as ending_early,
        min(point_count) <= 2 as has_few_points,
        bool_and(internal.has_barely_begun(member.status, point_count)) as barely_begun,
        any_value(member.action_kind) as action_kind,
        bool_or(run_jumps) as jumps,
        bool_or(internal.may_be_clipped(member, reward_kind)) as clipped
    from scored s
    left join (select run_id, final_evaluation from internal.curve_summaries where reward_kind = 'evaluation') e
        on e.run_id = s.member.run_id and not s.is_cut and s.reward_kind <> 'metric'
    where counts
    group by group_number
),

uncounted as (
    select
        group_number, list(member.name) filter (left_out = 'aborted') as aborted,
        list(member.name) filter (left_out in ('short_of_budget', 'past_budget', 'other_unit')) as off_budget
    from scored
    where not counts
    group by group_number
),

-- A group is overturned if another lies on one side of it in training, and clearly on the other in evaluation.
evaluated as (
    select
        group_number,
        rank() over (partition by environment order by evaluation desc) as place,
        count(*) over (partition by environment) as places,
        greatest(max(evaluation) over worse - evaluation, evaluation - min(evaluation) over better)
            > 0.1 * max(abs(evaluation)) over (partition by environment) as overturned
    from grouped
    where evaluation is not null
    window
        worse as (partition by environment order by score range unbounded preceding exclude group),
        better as (partition by environment order by score desc range unbounded preceding exclude group)
),

contexts as (
    select
        environment, min(steps_min) as fewest, max(steps_max) as most, sum(run_count) as rivals,
        min(updates_min) as fewest_updates, max(updates_max) as most_updates, bool_and(counts_updates) as counts_updates,
        list_sort(list_distinct(flatten(list(reward_kinds)))) as reward_kinds,
        min(action_kind) <> max(action_kind) as actions_differ
    from grouped
    group by environment
)

select
    g.environment, g.algorithm, g.variant, g.method,
    g.run_count, g.scores, g.steps_min, g.steps_max, g.self_play, g.elo, g.barely_begun,
    [internal.caveat_when(g.run_count = 1, case when pooled then 'one_run_somewhere' else 'one_run' end)]
    || g.own_caveats
    || [
        internal.caveat_when(isfinite(g.elo), 'final_elo', facts := [format('{:,.0f}', g.elo)]),
        internal.caveat_naming(u.aborted, 'aborted'),
        internal.caveat_naming(u.off_budget, 'off_budget'),
        internal.caveat_when(g.interpolated, 'interpolated'),
        internal.caveat_naming(g.ending_early, 'ends_early'),
        internal.caveat_when(g.has_few_points, case when g.barely_begun then 'barely_begun' else 'few_points' end),
        internal.caveat_when(g.jumps, 'resume_jump'),
        internal.caveat_when(g.clipped, 'clipped'),
        internal.caveat_when(
            e.overturned, 'evaluations_disagree',
            facts := [format('{:.4g}', g.evaluation), concat(e.place, ' of ', e.places)]
        ),
        internal.caveat_when(
            e.overturned is not true and g.score - g.evaluation > greatest(abs(g.score), abs(g.evaluation)) / 2,
            'evaluates_lower', facts := [format('{:.4g}', g.evaluation)]
        ),
        internal.caveat_when(g.lengths_differ, 'unequal_lengths'),
        internal.caveat_when(x.actions_differ, 'mixed_actions'),
        caps.caveat,
        repeats.caveat,
        weights.caveat,
        internal.caveat_when(
            x.fewest < 0.9 * x.most, 'unequal_budgets', facts := [format('{:,}', x.fewest), format('{:,}', x.most)]
        ),
        internal.caveat_when(
            x.counts_updates and x.fewest_updates < 0.9 * x.most_updates, 'unequal_updates',
            facts := [format('{:,}', x.fewest_updates), format('{:,}', x.most_updates)]
        ),
        internal.caveat_when(g.lacks_steps and not (g.is_cut or x.counts_updates) and x.rivals > 1, 'unknown_budgets'),
        internal.caveat_when(len(x.reward_kinds) > 1, 'mixed_rewards', facts := [array_to_string(x.reward_kinds, ', ')])
    ] as caveats
from grouped g
left join uncounted u on u.group_number = g.group_number
left join evaluated e on e.group_number = g.group_number
left join contexts x on x.environment = g.environment
left join internal.reward_weight_caveats(run_ids) weights on weights.environment = g.environment
left join internal.repeat_caveats(run_ids) repeats on repeats.environment = g.environment
left join internal.cap_caveats(run_ids) caps on caps.environment = g.environment;
