-- Question: what are the rows of a leaderboard?
-- Grain: one row of standings. caveats is a list of texts, which the report shows one by one.
create or replace macro internal.group_scores(scored_table, run_ids) as table
select
    s.environment, s.algorithm, s.variant, s.run_count,
    list_avg(s.scores) as reward_mean,
    iqm(s.scores) as reward_iqm,
    reward_mean - internal.t_margin(list_stddev_samp(s.scores), s.run_count) as ci_low,
    reward_mean + internal.t_margin(list_stddev_samp(s.scores), s.run_count) as ci_high,
    s.steps_min, s.steps_max,
    internal.caveat_texts(s.caveats) as caveats,
    s.self_play, s.elo, s.barely_begun, s.method, s.scores
from (select scored_table as wanted) arguments, internal.standings(scored_table, run_ids) s;
