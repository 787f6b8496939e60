-- Question: how well did each run end, and how well did it do at best?
-- Grain: one run, also one that logged no reward.
-- Caveat: final_reward is the mean over the last tenth of the run's steps, else of its episodes: see
--   final_reward_basis. best_reward is a single point, and so partly luck. For a test run, read mean_reward.
create or replace view run_summary as
with curves as (
    select
        run_id,
        max(mean_reward) filter (tenth = 10) as final_reward,
        any_value(basis) as final_reward_basis,
        max(highest_reward) as best_reward,
        sum(mean_reward * point_count) / sum(point_count) as mean_reward,
        any_value(reward_kind) as reward_kind,
        sum(point_count)::bigint as point_count,
        max(last_env_step) as last_env_step,
        max(last_update) as last_update,
        bool_or(env_step_estimated) as env_step_estimated
    from internal.curve_tenths
    group by run_id
)

select
    r.run_id, r.name, r.environment, r.algorithm, r.framework, r.seed, r.mode, r.status,
    c.final_reward, c.final_reward_basis, c.best_reward, c.mean_reward, c.reward_kind,
    coalesce(c.point_count, 0) as point_count,
    coalesce(r.total_steps, c.last_env_step) as total_steps,
    c.last_env_step,
    coalesce(c.env_step_estimated, false) as env_step_estimated,
    r.duration_seconds,
    c.last_update
from runs r
left join curves c on c.run_id = r.run_id;
