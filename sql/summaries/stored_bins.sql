-- Question: which stored bins make each run's curve of one phase, as axis_points does on the axis auto?
-- Grain: one curve, with its bins in lists.
create or replace macro internal.stored_bins(wanted_phase) as table
select run_id, bin_width as width, bins, bin_sums as sums, bin_counts as counts
from (select wanted_phase as wanted) arguments, internal.curve_summaries
where phase = wanted and (wanted = 'train' or reward_kind = 'evaluation');
