-- Question: where on the chosen axis does each reward, or each point of the chosen metric, lie?
-- Grain: one finite point. x is NULL where the run does not record that axis.
-- Caveat: an episode has no logged step of its own. On that axis it lies at its environment step, else at its number.
--   The axis auto is steps, but a point that has only updates lies at those. Its unit says so, and the others' is NULL.
create or replace macro internal.axis_points(axis, wanted_phase, metric) as table
select
    case when axis = 'logged' then case
        when p.step is not null then coalesce(p.step_unit, 'unknown')
        when p.reward_kind = 'episode' and stepless.run_id is not null then 'episode'
        else 'env_step'
    end when axis = 'auto' and p.env_step is null and p.step_unit = 'update' then 'update' end as unit,
    case
        when axis = 'steps' then p.env_step
        when axis = 'auto' then coalesce(p.env_step, case when p.step_unit = 'update' then p.step end)
        when axis = 'episodes' then p.episode
        when axis = 'logged' then coalesce(p.step, case when unit = 'episode' then p.episode else p.env_step end)
        else p.elapsed_seconds
    end as x,
    p.run_id, p.reward, p.reward_kind, axis in ('steps', 'auto') and p.env_step_estimated as estimated
from (select axis as wanted) arguments, internal.reward_points p
left join (
    select distinct e.run_id from main.episodes e where axis = 'logged' and e.env_step is null and e.phase = 'train'
) stepless on stepless.run_id = p.run_id
-- The episodes of a test after training have no place on the axes of the training.
where metric is null and p.phase = wanted_phase and (wanted_phase = 'train' or p.reward_kind = 'evaluation')

union all

select
    case
        when axis = 'logged' then coalesce(m.step_unit, 'unknown')
        when axis = 'auto' and m.env_step is null and m.step_unit = 'update' then 'update'
    end,
    case
        when axis = 'seconds' then m.elapsed_seconds
        when axis = 'logged' then m.step
        when axis = 'steps' then m.env_step
        when axis = 'auto' then coalesce(m.env_step, case when m.step_unit = 'update' then m.step end)
        when m.step_unit = 'episode' then m.step
    end,
    m.run_id, m.value, 'metric', axis in ('steps', 'auto') and m.env_step_estimated
from internal.metric_points(metric) m;
