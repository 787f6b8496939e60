-- Question: which of its curves scores each run in this phase?
-- Grain: one row of curve_summaries. In training it is the run's main curve, which may have to be its evaluations.
create or replace macro internal.scored_curves(wanted_phase) as table
select s.*
from (select wanted_phase as wanted) arguments, internal.curve_summaries s
where case when wanted = 'train' then s.is_main else s.reward_kind = 'evaluation' end;
