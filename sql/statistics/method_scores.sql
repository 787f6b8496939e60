-- Question: what are the rows of leaderboard_by?
-- Grain: one row of group_scores.
create or replace macro internal.method_scores(phase, metric, budget, group_by, run_ids) as table
with leaderboard_runs as (
    select * from internal.method_runs(phase, metric, budget, group_by, run_ids)
)

select g.* from (select group_by as wanted) arguments, internal.group_scores('leaderboard_runs', run_ids) g;
