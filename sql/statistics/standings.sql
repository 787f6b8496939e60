-- Question: what did each group of runs score, and why might that not be comparable within its environment?
-- Grain: one variant with a scored run or, if pooled, one algorithm in one environment.
create or replace macro internal.standings(pooled) as table
with scored as (
    select
        case when arguments.is_pooled then null else r.variant_key end as group_key, r as member,
        s.final_reward, s.reward_kind, s.total_steps, s.env_step_estimated
    from (select pooled as is_pooled) arguments, internal.compared_runs r
    join main.run_summary s on s.run_id = r.run_id
    where s.final_reward is not null
),

grouped as (
    select
        member.environment as environment, member.algorithm as algorithm, group_key,
        min(member.run_id) as sample_run,
        count(*) as run_count,
        list_sort(list(final_reward)) as scores,
        min(total_steps) as steps_min,
        max(total_steps) as steps_max,
        count(total_steps) < count(*) as lacks_steps,
        list(distinct reward_kind) as reward_kinds,
        internal.group_caveats(member, env_step_estimated) as own_caveats
    from scored
    group by all
),

contexts as (
    select
        environment, min(steps_min) as fewest, max(steps_max) as most, sum(run_count) as rivals,
        list_sort(list_distinct(flatten(list(reward_kinds)))) as reward_kinds
    from grouped
    group by environment
)

select
    g.environment, g.algorithm, g.sample_run, g.run_count, g.scores, g.steps_min, g.steps_max,
    [internal.caveat_when(g.run_count = 1, case when pooled then 'one_run_somewhere' else 'one_run' end)]
    || g.own_caveats
    || [
        internal.caveat_when(g.steps_min < 0.9 * g.steps_max, 'unequal_lengths'),
        caps.caveat,
        internal.caveat_when(
            x.fewest < 0.9 * x.most, 'unequal_budgets', facts := [format('{:,}', x.fewest), format('{:,}', x.most)]
        ),
        internal.caveat_when(g.lacks_steps and x.rivals > 1, 'unknown_budgets'),
        internal.caveat_when(len(x.reward_kinds) > 1, 'mixed_rewards', facts := [array_to_string(x.reward_kinds, ', ')])
    ] as caveats
from grouped g
left join contexts x on x.environment = g.environment
left join internal.cap_caveats(null) caps on caps.environment = g.environment;
