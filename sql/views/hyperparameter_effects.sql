-- Question: how did runs end under each value of a setting that varies?
-- Grain: one value of one setting, for an algorithm in an environment. value is NULL for runs that lack the setting.
-- Caveat: this is correlation. Other settings may vary too, so read run_count and the caveat column. Seeds, paths and
--   times are left out. The interval is 95% Student t.
create or replace view hyperparameter_effects as
with scored as materialized (
    select
        member, member.run_id as run_id, final_reward, total_steps, reward_kind,
        md5_number_lower(member.run_id) as run_hash,
        dense_rank() over (order by member.environment, member.algorithm) as contest,
        dense_rank() over (order by member.environment, member.algorithm, member.framework) as family
    from internal.scored_runs
    where counts and member.config_id is not null
),

settings as materialized (
    select
        s.contest, s.family, c.run_id, c.key, c.parameter, c.value_number,
        internal.setting_text(c.value, c.value_number) as shown
    from configs c
    join scored s on s.run_id = c.run_id
    qualify not bool_and(c.incidental) over (partition by s.family, c.key)  -- a default counts beside another value
),

-- A run lacks a setting only if another run of the same trainer has it.
varying as (
    select family, key
    from (
        select contest, family, key, count(*) as holders, min(shown) as lowest, max(shown) as highest
        from settings
        group by all
    )
    join (select family, count(*) as family_size from scored group by family) using (family)
    window setting as (partition by contest, key)
    qualify bool_or(holders < family_size) over setting or min(lowest) over setting <> max(highest) over setting
),

grouped as (
    select
        s.contest, v.key, c.shown,
        any_value(s.member.environment) as environment,
        any_value(s.member.algorithm) as algorithm,
        min(c.parameter) as parameter,
        min(c.value_number) as value_number,
        count(*) as run_count,
        avg(s.final_reward) as reward_mean,
        internal.t_margin(stddev_samp(s.final_reward), count(*)) as margin,
        min(s.total_steps) as fewest,
        max(s.total_steps) as most,
        min(s.reward_kind) as first_kind,
        max(s.reward_kind) as last_kind,
        bit_xor(s.run_hash) as run_set,
        internal.group_caveats(s.member, false) as own_caveats
    from scored s
    join varying v on v.family = s.family
    left join settings c on c.run_id = s.run_id and c.key = v.key
    group by s.contest, v.key, c.shown
),

-- Settings move in step if they have a value that the same runs share.
compared as (
    select
        *,
        min(parameter) over setting as shared_name,
        count(*) over in_step - 1 as companions,
        case when key = min(key) over in_step then max(key) over in_step else min(key) over in_step end as companion,
        min(fewest) over setting < 0.9 * max(most) over setting as budgets_differ,
        min(first_kind) over setting <> max(last_kind) over setting as kinds_differ
    from grouped
    window setting as (partition by contest, key), in_step as (partition by contest, run_set)
)

select
    environment, algorithm, key, shared_name as parameter, shown as value, value_number, run_count, reward_mean,
    reward_mean - margin as ci_low,
    reward_mean + margin as ci_high,
    internal.caveat_column(internal.caveat_texts([internal.caveat_when(run_count = 1, 'one_run')] || own_caveats || [
        internal.caveat_when(companions = 1, 'confounded', facts := [companion]),
        internal.caveat_when(companions > 1, 'confounded_by_several', facts := [companion, (companions - 1)::varchar]),
        internal.caveat_when(budgets_differ, 'unequal_budgets'),
        internal.caveat_when(kinds_differ, 'mixed_rewards')
    ])) as caveat
from compared
order by environment, algorithm, key, value_number, value;
