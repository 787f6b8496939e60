-- Question: where on the chosen axis does each run's curve begin and end?
-- Grain: one run with a row in axis_points. last_x is the last within the budget.
create or replace macro internal.axis_extents(axis, wanted_phase, metric, budget) as table
select
    s.run_id,
    min(s.first_step) as first_x,
    max(greatest(s.last_env_step, s.last_update))::double as last_x,
    last_x as end_x,
    sum(s.point_count)::bigint as point_count,
    case when bool_or(s.counts_updates) then 'update' end as unit,
    any_value(s.reward_kind) as reward_kind,
    bool_or(s.env_step_estimated) as estimated
from (select axis as wanted) arguments, internal.curve_summaries s
where internal.summaries_serve(axis, metric, null, budget)
    and s.phase = wanted_phase and (wanted_phase = 'train' or s.reward_kind = 'evaluation')
group by s.run_id

union all

select
    p.run_id, min(p.x), max(case when budget is null or p.x <= budget then p.x end), max(p.x), count(*),
    any_value(p.unit), any_value(p.reward_kind), bool_or(p.estimated)
from internal.axis_points(axis, wanted_phase, metric) p
where not internal.summaries_serve(axis, metric, null, budget)
group by p.run_id;
