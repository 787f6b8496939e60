-- Question: how well did each run end, and how well did it do at best?
-- Grain: one run, also one that logged no reward.
-- Caveat: final_reward is the mean over the last tenth of the run's steps, else of its episodes: see
--   final_reward_basis. best_reward is a single point, and so partly luck. For a test run, read mean_reward.
create or replace view run_summary as
select
    r.run_id, r.name, r.environment, r.algorithm, r.framework, r.seed, r.mode, r.status,
    c.final_reward, c.basis as final_reward_basis, c.highest_reward as best_reward, c.mean_reward, c.reward_kind,
    coalesce(c.point_count, 0) as point_count,
    coalesce(r.total_steps, c.last_env_step) as total_steps,
    c.last_env_step,
    coalesce(c.env_step_estimated, false) as env_step_estimated,
    r.duration_seconds,
    c.last_update
from runs r
left join internal.curve_summaries c on c.run_id = r.run_id and c.is_main;
