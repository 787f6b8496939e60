-- Question: do the stored summaries give exactly what the points would, for these arguments of reward_vs?
-- Grain: one boolean. A budget may end inside a stored bin, and a chosen width may not be a whole number of them.
create or replace macro internal.summaries_serve(axis, metric, bin_width, budget) as
axis = 'auto' and metric is null and bin_width is null and budget is null;
