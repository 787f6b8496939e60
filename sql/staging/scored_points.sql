-- Question: where do the points lie that score each run, in this phase or by this metric?
-- Grain: one finite point. x is its environment step, or in a curve without those its logged step, which counts `unit`.
create or replace macro internal.scored_points(wanted_phase, metric) as table
select
    p.run_id,
    case s.basis when 'steps' then 'env_step' when 'episodes' then 'episode' else coalesce(p.step_unit, 'unknown') end
        as unit,
    case s.basis when 'steps' then p.env_step when 'episodes' then p.episode else p.step end as x,
    p.reward, p.env_step_estimated as estimated
from (select metric as wanted) arguments, internal.reward_points p
join internal.scored_curves(wanted_phase) s on s.run_id = p.run_id and s.phase = p.phase and s.reward_kind = p.reward_kind
where metric is null

union all

select
    run_id, case when env_step is not null then 'env_step' else coalesce(step_unit, 'unknown') end,
    coalesce(env_step, step), value, env_step_estimated
from internal.metric_points(metric)
where metric is not null;
