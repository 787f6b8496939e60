-- Question: what did each group of runs score, and why might that not be comparable within its environment?
-- Grain: one variant with a scored run or, if pooled, one algorithm in one environment.
create or replace macro internal.standings(pooled) as table
with scored as materialized (
    select
        s.*,
        dense_rank() over (order by
            member.environment, member.algorithm, case when not arguments.is_pooled then member.variant_key end
        ) as group_number
    from (select pooled as is_pooled) arguments, internal.scored_runs s
),

grouped as (
    select
        group_number,
        any_value(member.environment) as environment,
        any_value(member.algorithm) as algorithm,
        any_value(member.variant) as variant,
        count(*) as run_count,
        list_sort(list(final_reward)) as scores,
        avg(final_reward) as score,
        avg(e.final_evaluation) as evaluation,
        bool_or(member.self_play) as self_play,
        avg(member.elo) as elo,
        min(total_steps) as steps_min,
        max(total_steps) as steps_max,
        count(total_steps) < count(*) as lacks_steps,
        min(last_update) as updates_min,
        max(last_update) as updates_max,
        count(last_update) = count(*) as counts_updates,
        coalesce(
            steps_min < 0.9 * steps_max, case when counts_updates then updates_min < 0.9 * updates_max end,
            min(point_count) < 0.9 * max(point_count)
        ) as lengths_differ,
        list(distinct reward_kind) as reward_kinds,
        internal.group_caveats(member, env_step_estimated) as own_caveats,
        list(member.name) filter (internal.ends_early(last_env_step, point_count, total_steps)) as ending_early,
        min(point_count) <= 2 as has_few_points,
        max(point_count) <= 2 and bool_and(member.status in ('stopped', 'running')) as barely_begun,
        any_value(member.action_kind) as action_kind,
        bool_or(run_jumps) as jumps,
        bool_or(internal.may_be_clipped(member, reward_kind)) as clipped
    from scored s
    left join (select run_id, final_evaluation from internal.curve_summaries where reward_kind = 'evaluation') e
        on e.run_id = s.member.run_id
    where counts
    group by group_number
),

aborted as (
    select group_number, list(member.name) as names from scored where not counts group by group_number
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
    g.environment, g.algorithm, case when pooled then 'all' else g.variant end as variant,
    g.run_count, g.scores, g.steps_min, g.steps_max, g.self_play, g.elo, g.barely_begun,
    [internal.caveat_when(g.run_count = 1, case when pooled then 'one_run_somewhere' else 'one_run' end)]
    || g.own_caveats
    || [
        internal.caveat_when(isfinite(g.elo), 'final_elo', facts := [format('{:,.0f}', g.elo)]),
        internal.caveat_naming(a.names, 'aborted'),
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
        internal.caveat_when(g.lacks_steps and not x.counts_updates and x.rivals > 1, 'unknown_budgets'),
        internal.caveat_when(len(x.reward_kinds) > 1, 'mixed_rewards', facts := [array_to_string(x.reward_kinds, ', ')])
    ] as caveats
from grouped g
left join aborted a on a.group_number = g.group_number
left join evaluated e on e.group_number = g.group_number
left join contexts x on x.environment = g.environment
left join internal.reward_weight_caveats(null) weights on weights.environment = g.environment
left join internal.repeat_caveats(null) repeats on repeats.environment = g.environment
left join internal.cap_caveats(null) caps on caps.environment = g.environment;
