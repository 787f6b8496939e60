-- Question: how long did each run take to reach a training reward?
-- Grain: one run, also one that never got there: reached is then false, and env_step NULL.
-- Caveat: a run gets there when the mean of its last episode_window episodes first reaches the threshold, so one lucky
--   episode does not count. Logged means and checkpoint rewards are not smoothed again. Averaging only the runs that
--   got there flatters an algorithm.
create or replace macro steps_to_reward(threshold, episode_window := 10) as table
with smoothed as (
    select
        arguments.goal, p.run_id, p.reward_kind, p.env_step, p.env_step_estimated, p.episode, p.step, p.elapsed_seconds,
        case
            when p.reward_kind <> 'episode' then p.reward
            when count(*) over recent = episode_window then avg(p.reward) over recent
        end as level
    from (select threshold::double as goal) arguments, internal.reward_points p
    where p.phase = 'train'
    window recent as (partition by p.run_id order by p.episode rows greatest(episode_window - 1, 0) preceding)
),

crossings as (
    select
        run_id,
        any_value(reward_kind) as reward_kind,
        -- The margin lets a mean of equal rewards reach their value despite rounding.
        arg_min(
            {'env_step': env_step, 'estimated': env_step_estimated, 'episode': episode, 'seconds': elapsed_seconds},
            (episode, step, env_step, elapsed_seconds)
        ) filter (level >= goal - 1e-12 * abs(goal)) as first_point
    from smoothed
    group by run_id
)

select
    r.run_id, r.name, r.environment, r.algorithm,
    c.first_point is not null as reached,
    c.first_point.env_step as env_step,
    c.first_point.estimated as env_step_estimated,
    c.first_point.episode as episode,
    c.first_point.seconds as elapsed_seconds,
    r.total_steps,
    case
        when c.reward_kind = 'episode' then concat('mean of the last ', episode_window, ' episodes')
        when c.reward_kind is not null then 'as logged'
    end as smoothing
from runs r
left join crossings c on c.run_id = r.run_id
where case
    when threshold is null or isnan(threshold::double) then error('threshold must be a number')
    when not coalesce(episode_window >= 1 and episode_window = trunc(episode_window), false)
        then error('episode_window must be a whole number from 1')
    else true
end;
