-- Question: does one method score differently from another in an environment, by more than chance would give?
-- Grain: one ordered pair of methods in one environment. difference is the method's mean less the baseline's.
-- Caveat: Welch's two-sided test, with its 95% interval. p_holm corrects for all the tested pairs of the environment,
--   each counted once. A pair is not tested if a side has one run. If neither side varies, p is 1 for equal means, else 0.
create or replace macro pairwise_tests(
    phase := 'train', metric := null, budget := null, group_by := 'variant', run_ids := null
) as table
with tested_runs as (
    select * from internal.method_runs(phase, metric, budget, group_by, run_ids)
)

select t.* from (select group_by as wanted) arguments, internal.tested_pairs('tested_runs') t
order by environment, method, baseline;
