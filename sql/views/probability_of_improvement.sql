-- Question: how likely is a run of one algorithm to end better than a run of another?
-- Grain: one ordered pair of algorithms, over the environments that they share.
-- Caveat: the share of run pairs won, ties counting half, averaged over environments. It does not say by how much. An
--   algorithm's variants are pooled. The interval is a 95% bootstrap stratified by environment, and NULL where an
--   environment has one run or over 500, or there are over 20,000 in all.
create or replace view probability_of_improvement as
select algorithm, baseline_algorithm as baseline, probability, ci_low, ci_high, environment_count, caveat
from probability_of_improvement_by()
order by algorithm, baseline;
