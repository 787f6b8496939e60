-- Question: what did each compared run score, and does it count in the mean of its repeats?
-- Grain: one compared run with a score. An aborted run counts only if none of its repeats has a score.
create or replace view internal.scored_runs as
select
    r as member, s.final_reward, s.reward_kind, s.point_count, s.total_steps, s.last_env_step, s.env_step_estimated,
    s.last_update,
    a.run_id is null or bool_and(a.run_id is not null) over (partition by r.environment, r.algorithm, r.variant_key)
        as counts
from internal.compared_runs r
join main.run_summary s on s.run_id = r.run_id
left join internal.aborted_runs a on a.run_id = r.run_id
where s.final_reward is not null;
