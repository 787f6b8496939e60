-- Question: where on the chosen axis does each reward, or each point of the chosen metric, lie?
-- Grain: one finite point. x is NULL where the run does not record that axis.
create or replace macro internal.axis_points(axis, wanted_phase, metric) as table
select
    case when axis = 'steps' then p.env_step when axis = 'episodes' then p.episode else p.elapsed_seconds end as x,
    p.run_id, p.reward, p.reward_kind, axis = 'steps' and p.env_step_estimated as estimated
from (select axis as wanted) arguments, internal.reward_points p
-- The episodes of a test after training have no place on the axes of the training.
where metric is null and p.phase = wanted_phase and (wanted_phase = 'train' or p.reward_kind = 'evaluation')

union all

select
    case
        when axis = 'seconds' then m.elapsed_seconds
        when m.step_unit = case when axis = 'steps' then 'env_step' else 'episode' end then m.step
    end,
    m.run_id, m.value, 'metric', false
from internal.metric_points(metric) m;
