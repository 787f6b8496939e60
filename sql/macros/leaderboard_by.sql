-- Question: which method ended best in each environment, by the scores that these arguments choose?
-- Grain: one method with a scored run in one environment. With no arguments, the rows are those of leaderboard.
create or replace macro leaderboard_by(
    phase := 'train', metric := null, budget := null, group_by := 'variant', run_ids := null
) as table
select
    environment, algorithm, variant, run_count, reward_mean, reward_iqm, ci_low, ci_high, steps_min, steps_max,
    internal.caveat_column(caveats) as caveat, elo, method
from (select group_by as wanted) arguments, internal.method_scores(phase, metric, budget, group_by, run_ids)
order by environment, self_play, barely_begun, elo desc nulls last, reward_mean desc, algorithm, variant;
