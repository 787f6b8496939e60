-- Question: what are the scaled strata of the scores that these arguments choose?
-- Grain: one row of scaled_strata.
create or replace macro internal.method_strata(phase, metric, budget, group_by, run_ids) as table
with stratified_runs as (
    select * from internal.method_runs(phase, metric, budget, group_by, run_ids)
)

select s.* from (select group_by as wanted) arguments, internal.scaled_strata('stratified_runs', metric, run_ids) s;
