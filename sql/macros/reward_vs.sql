-- Question: how does reward, or another metric, develop over steps, episodes, seconds or logged steps, for groups of runs?
-- Grain: one group at one bin of the axis. x is the bin's end, unit what it counts, and variant the group's name.
-- Caveat: a run's value is the mean of its points in the bin, interpolated across empty bins and never extended past
--   its first or last point. Each run weighs the same. bin_width and budget are in the axis's unit.
--   The axis auto is environment steps, and updates for the runs that have only those.
create or replace macro reward_vs(
    group_by := 'variant', axis := 'auto', phase := 'train', metric := null,
    bin_width := null, budget := null, run_ids := null
) as table
select c.* exclude (group_size, group_caveats, deviation, lowest, highest), m.method
from
    (select group_by as wanted) arguments,
    internal.group_curves(group_by, axis, phase, metric, bin_width, budget, run_ids) c
left join internal.methods(group_by) m
    on m.group_name = c.variant
    and m.environment is not distinct from c.environment
    and m.algorithm is not distinct from c.algorithm
order by c.environment, c.algorithm, c.variant, c.unit, c.x;
