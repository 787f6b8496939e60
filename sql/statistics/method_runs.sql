-- Question: what did each run score, and for which method?
-- Grain: one row of run_scores.
create or replace macro internal.method_runs(phase, metric, budget, group_by, run_ids) as table
select s.*, m.method
from (select group_by as wanted) arguments, internal.run_scores(phase, metric, budget, group_by, run_ids) s
left join internal.methods(group_by) m
    on m.group_name = s.group_name
    and m.environment is not distinct from s.member.environment
    and m.algorithm is not distinct from s.member.algorithm;
