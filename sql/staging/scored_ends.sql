-- Question: where does the curve end that scores each run?
-- Grain: one run that has a row of scored_points with an x.
create or replace macro internal.scored_ends(wanted_phase, metric) as table
select run_id, min(unit) as unit, max(x) as last_x
from internal.scored_points(wanted_phase, metric)
where x is not null
group by run_id;
