-- Question: where on the chosen axis does each run's curve begin and end?
-- Grain: one run with a row in axis_points. last_x is the last within the budget.
create or replace macro internal.axis_extents(axis, wanted_phase, metric, budget) as table
select s.*
from (select axis as wanted) arguments, internal.stored_extents(wanted_phase) s
where internal.summaries_serve(axis, metric, null, budget)

union all

select
    p.run_id, min(p.x), max(case when (p.x > internal.fixed_budget(budget)) is not true then p.x end), max(p.x),
    count(*), any_value(p.unit), any_value(p.reward_kind), bool_or(p.estimated)
from internal.axis_points(axis, wanted_phase, metric) p
where not internal.summaries_serve(axis, metric, null, budget)
group by p.run_id;
