-- Question: which variant ended best in each environment?
-- Grain: one variant with a scored run. The score is run_summary.final_reward.
-- Caveat: compare rows within one environment only, and read the caveat column. The interval is the 95% Student t
--   interval of reward_mean, and NULL for one run. Reward does not rank self-play: those rows come last, by elo.
--   Runs that have not got past their second point follow the others.
create or replace view leaderboard as
with variant_runs as (
    select * from internal.scored_runs
)

select
    environment, algorithm, variant, run_count, reward_mean, reward_iqm, ci_low, ci_high, steps_min, steps_max,
    internal.caveat_column(caveats) as caveat, elo
from internal.group_scores('variant_runs', null)
order by environment, self_play, barely_begun, elo desc nulls last, reward_mean desc, algorithm, variant;
