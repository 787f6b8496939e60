-- Question: which runs were cut too short to count in the mean of their repeats?
-- Grain: one compared run. is_aborted says that it was stopped, or is running, before half the median steps of its
--   finished repeats. Runs with no step counts are measured in episodes, or else in updates.
-- Caveat: leaving out runs for how they did would be a bias, so one that ended on NaN or on a reward threshold is not
--   aborted. Few trainers log their threshold. It shows in a last evaluation above all those of the finished repeats.
create or replace view internal.judged_runs as
with episode_counts as (
    select run_id, count(*) as episode_count
    from main.episodes
    semi join (select run_id from main.runs where total_steps is null and status <> 'unknown') using (run_id)
    where phase = 'train' and not superseded
    group by run_id
),

update_counts as (
    select m.run_id, max(m.step) as last_update
    from main.metrics m
    semi join (select run_id, reward_tag from main.runs where total_steps is null and status <> 'unknown') r
        on r.run_id = m.run_id and r.reward_tag = m.tag
    where m.step_unit = 'update' and not m.superseded
    group by m.run_id
),

members as materialized (
    select
        r.*, coalesce(total_steps, episode_count, last_update) as length,
        min(run_id) over repeats as variant_id,
        median(length) filter (status = 'finished') over repeats as usual_length
    from internal.compared_runs r
    left join internal.held('episode_counts') using (run_id)
    left join internal.held('update_counts') using (run_id)
    window repeats as (partition by environment, algorithm, variant_key, total_steps is null, last_update is null)
),

short as materialized (
    select run_id, variant_id from members where status in ('stopped', 'running') and length < usual_length / 2
),

evaluated as materialized (
    select
        m.run_id, m.variant_id, m.status,
        max(v.reward) as best_reward, arg_max(v.reward, coalesce(v.env_step, v.step)) as last_reward
    from main.evaluations v
    join main.runs r on r.run_id = v.run_id
    join (select run_id, variant_id, status from members semi join short using (variant_id)) m on m.run_id = coalesce(r.part_of, r.run_id)
    where not v.superseded and isfinite(v.reward)
    group by all
),

thresholds as (
    select run_id, min(value_number) as threshold
    from main.configs
    semi join short using (run_id)
    where regexp_matches(key, '(?i)((reward|return|score)_threshold|(stop|target|solved)_(reward|return|score))$')
    group by run_id
),

solved as (
    select s.run_id
    from internal.curve_summaries s
    join thresholds t on t.run_id = s.run_id and s.highest_own_reward >= t.threshold

    union all

    select run_id
    from evaluated
    qualify last_reward > max(best_reward) filter (status = 'finished') over (partition by variant_id)
),

aborted as (
    select run_id
    from short
    anti join solved using (run_id)
    anti join (select run_id from internal.nan_series_of('short') where diverged) using (run_id)
)

select m.* exclude (length, variant_id, usual_length), a.run_id is not null as is_aborted
from members m
left join aborted a on a.run_id = m.run_id;
