-- Question: what did each run score, in training or evaluation, by a metric, or at a budget?
-- Grain: one compared run. score is the mean over the last tenth of its curve, or of the budget.
-- Caveat: score is NULL where the run does not count, and left_out says why. budget is a number, or 'common' for the
--   shortest run that counts in each environment.
create or replace macro scores(
    phase := 'train', metric := null, budget := null, group_by := 'variant', run_ids := null
) as table
select
    member.run_id as run_id, member.name as name, member.environment as environment, member.algorithm as algorithm, method,
    case when counts then final_reward end as score,
    group_name as variant, member.seed as seed, applied as "budget", budget_unit as unit,
    internal.left_out_text(left_out, subject := metric) as left_out
from (select metric as wanted) arguments, internal.method_runs(phase, metric, budget, group_by, run_ids)
order by environment, method, name, run_id;
