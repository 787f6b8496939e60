-- Question: where did the training reward jump as a run was resumed?
-- Grain: one launch whose first five rewards lie far from the last five of the launch before: by over a quarter of the
--   run's range, and by over four times their scatter. Medians, since the first point after a resume is often off.
create or replace view internal.resume_jumps as
with resumed_means as (
    select run_id, reward_tag from main.runs where run_id in (select distinct run_id from main.metrics where launch > 1)
),

resumed_episodes as (
    select run_id
    from main.runs
    where reward_tag is null and run_id in (select distinct run_id from main.episodes where launch > 1)
),

points as (
    select m.run_id, m.launch, m.step, m.value as reward
    from main.metrics m
    join internal.held('resumed_means') r on r.run_id = m.run_id and r.reward_tag = m.tag
    where not m.superseded and isfinite(m.value)

    union all

    select e.run_id, e.launch, e.episode, e.reward
    from main.episodes e
    join internal.held('resumed_episodes') r on r.run_id = e.run_id
    where not e.superseded and isfinite(e.reward) and e.phase = 'train'
),

launches as (
    select
        run_id, launch, arg_min(reward, step, 5) as opening, arg_max(reward, step, 5) as closing,
        min(reward) as lowest, max(reward) as highest
    from points
    group by run_id, launch
    having count(*) >= 3
),

resumes as (
    select
        run_id, launch, opening,
        lag(closing) over (partition by run_id order by launch) as previous,
        max(highest) over (partition by run_id) - min(lowest) over (partition by run_id) as reward_range
    from launches
)

select run_id, launch, list_median(previous) as reward_before, list_median(opening) as reward_after
from resumes
-- Six median deviations are about four standard deviations.
where abs(reward_after - reward_before) > greatest(reward_range / 4, 6 * (list_mad(previous) + list_mad(opening)) / 2);
