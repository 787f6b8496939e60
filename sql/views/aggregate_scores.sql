-- Question: how well does each algorithm do over all its environments?
-- Grain: one algorithm and statistic (iqm, mean, median, optimality_gap) of normalised final rewards.
-- Caveat: a score is (final_reward - low) / (high - low), from reference_scores, else from the worst and the best run
--   in the environment. An algorithm's variants are pooled. The interval is a 95% bootstrap stratified by environment,
--   and NULL where an environment has one run or over 500, or there are over 20,000 in all.
create or replace view aggregate_scores as
select * exclude (method) from aggregate_scores_by();
