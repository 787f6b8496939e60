-- Question: which variant ended best in each environment?
-- Grain: one variant with a scored run. The score is run_summary.final_reward.
-- Caveat: compare rows within one environment only, and read the caveat column. The interval is the 95% Student t
--   interval of reward_mean, and NULL for one run.
create or replace view leaderboard as
select
    s.environment, s.algorithm, n.variant, s.run_count,
    list_avg(s.scores) as reward_mean,
    iqm(s.scores) as reward_iqm,
    reward_mean - internal.t_margin(list_stddev_samp(s.scores), s.run_count) as ci_low,
    reward_mean + internal.t_margin(list_stddev_samp(s.scores), s.run_count) as ci_high,
    s.steps_min, s.steps_max, s.caveat
from internal.standings(false) s
join internal.named_runs n on n.run_id = s.sample_run
order by s.environment, reward_mean desc, s.algorithm, n.variant;
