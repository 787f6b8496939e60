-- Question: which variant ended best in each environment?
-- Grain: one variant with a scored run. The score is run_summary.final_reward.
-- Caveat: compare rows within one environment only, and read the caveat column. The interval is the 95% Student t
--   interval of reward_mean, and NULL for one run.
create or replace view leaderboard as
with scored as (
    select n as member, s.final_reward, s.reward_kind, s.total_steps, s.env_step_estimated
    from internal.named_runs n
    join run_summary s on s.run_id = n.run_id
    where s.final_reward is not null
),

grouped as (
    select
        member.environment as environment, member.algorithm as algorithm, member.variant as variant,
        count(*) as run_count,
        avg(final_reward) as reward_mean,
        iqm(list(final_reward)) as reward_iqm,
        internal.t_margin(stddev_samp(final_reward), count(*)) as margin,
        min(total_steps) as steps_min,
        max(total_steps) as steps_max,
        count(total_steps) < count(*) as lacks_steps,
        list(distinct reward_kind) as reward_kinds,
        internal.group_caveat(member, env_step_estimated) as own_caveat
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
    g.environment, g.algorithm, g.variant, g.run_count, g.reward_mean, g.reward_iqm,
    g.reward_mean - g.margin as ci_low,
    g.reward_mean + g.margin as ci_high,
    g.steps_min, g.steps_max,
    nullif(concat_ws(
        '; ',
        case when g.run_count = 1 then 'one run' end,
        g.own_caveat,
        caps.caveat,
        case when x.fewest < 0.9 * x.most
            then format('unequal budgets in this environment ({:,} to {:,} steps)', x.fewest, x.most) end,
        case when g.lacks_steps and x.rivals > 1 then 'no step counts, so budgets may be unequal' end,
        case when len(x.reward_kinds) > 1
            then 'kinds of reward differ in this environment (' || array_to_string(x.reward_kinds, ', ') || ')' end
    ), '') as caveat
from grouped g
left join contexts x on x.environment = g.environment
left join internal.cap_caveats(null) caps on caps.environment = g.environment
order by g.environment, g.reward_mean desc, g.algorithm, g.variant;
