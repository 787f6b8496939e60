-- Question: which variant ended best in each environment?
-- Grain: one variant with a scored run. The score is run_summary.final_reward.
-- Caveat: compare rows within one environment only, and read the caveat column. The interval is the 95% Student t
--   interval of reward_mean, and NULL for one run.
create or replace view leaderboard as
select * exclude (caveats), internal.caveat_column(caveats) as caveat
from internal.variant_scores()
order by environment, reward_mean desc, algorithm, variant;
