-- Question: where on the axis auto does each run's stored curve of one phase begin and end?
-- Grain: one run, with the columns of axis_extents.
create or replace macro internal.stored_extents(wanted_phase) as table
select
    s.run_id,
    min(s.first_step) as first_x,
    max(greatest(s.last_env_step, s.last_update))::double as last_x,
    last_x as end_x,
    sum(s.point_count)::bigint as point_count,
    case when bool_or(s.counts_updates) then 'update' end as unit,
    any_value(s.reward_kind) as reward_kind,
    bool_or(s.env_step_estimated) as estimated
from (select wanted_phase as wanted) arguments, internal.curve_summaries s
where s.phase = wanted_phase and (wanted_phase = 'train' or s.reward_kind = 'evaluation')
group by s.run_id;
