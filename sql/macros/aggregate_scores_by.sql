-- Question: how well does each method do over all its environments, by the scores that these arguments choose?
-- Grain: one method and statistic, as in aggregate_scores.
create or replace macro aggregate_scores_by(
    phase := 'train', metric := null, budget := null, group_by := 'algorithm', run_ids := null
) as table
with scaled as materialized (
    select * from internal.method_strata(phase, metric, budget, group_by, run_ids)
)

select algorithm, statistic, value, ci_low, ci_high, run_count, environment_count, caveat, method
from (select group_by as wanted) arguments, internal.aggregates('scaled')
order by algorithm, method, statistic;
