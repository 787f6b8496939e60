-- Question: what did each compared run score, and does it count in the mean of its repeats?
-- Grain: one compared run with a score. An aborted run counts only if none of its repeats has a score.
-- Caveat: these are the rows of run_scores with its defaults. That macro takes longer to plan than leaderboard to run.
create or replace view internal.scored_runs as
select
    r as member, r.variant as group_name, null::varchar as method,
    s.final_reward, s.reward_kind, s.point_count, coalesce(r.total_steps, s.last_env_step) as total_steps,
    s.last_env_step, s.env_step_estimated, s.last_update, s.run_jumps,
    not r.is_aborted or bool_and(r.is_aborted) over (partition by r.environment, r.algorithm, r.variant_key) as counts,
    false as is_cut, false as interpolated, case when not counts then 'aborted' end as left_out
from internal.named_runs r
join internal.curve_summaries s on s.run_id = r.run_id
where s.is_main and s.final_reward is not null;
