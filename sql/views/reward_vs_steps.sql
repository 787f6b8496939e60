-- Question: how does each variant's training reward develop over environment steps?
-- Grain: one variant at one bin of steps. step is the bin's end, and so is env_step unless the runs have only updates.
-- Caveat: only true repeats are averaged, and each run weighs the same. The interval is 95% Student t, and NULL for one
--   run. Runs with no step counts are left out: the variants view lists them. The reward_vs macro has more choices.
create or replace view reward_vs_steps as
select
    environment, algorithm, variant, case when unit = 'env_step' then x::bigint end as env_step,
    bin_width::bigint as bin_width, reward_mean, ci_low, ci_high, run_count, caveat,
    x::bigint as step, unit as step_unit
from internal.group_curves('variant', 'auto', 'train', null, null, null, null, source := 'stored');
