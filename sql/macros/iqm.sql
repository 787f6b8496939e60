-- Question: what is the interquartile mean of a list of scores?
-- Grain: one number; NULL for a list with no finite score.
-- Caveat: NULL, NaN and infinity are removed first. Then floor(n / 4) scores are dropped from each end, so with
--   fewer than four it is the plain mean.
create or replace macro iqm(scores) as
list_transform(
    [list_sort(list_filter(scores::double[], lambda iqm_score: isfinite(iqm_score)))],
    lambda iqm_kept: list_avg(iqm_kept[len(iqm_kept) // 4 + 1 : len(iqm_kept) - len(iqm_kept) // 4])
)[1];
