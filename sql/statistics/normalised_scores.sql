-- Question: what is each run's score on the scale of the statistics over environments?
-- Grain: one run that counts, in a known environment. normalised is NULL where all its environment's scores are equal.
create or replace macro internal.normalised_scores(phase, metric, budget, group_by, run_ids) as table
select
    s.run_id, s.environment, s.method, s.seed, s.score,
    (s.score - coalesce(r.low, min(s.score) over alike))
        / nullif(coalesce(r.high - r.low, max(s.score) over alike - min(s.score) over alike), 0) as normalised
from
    (select group_by as wanted) arguments,
    scores(phase := phase, metric := metric, budget := budget, group_by := group_by, run_ids := run_ids) s
left join main.reference_scores r on r.environment = s.environment and isfinite(r.high - r.low) and metric is null
where s.score is not null and s.environment is not null
window alike as (partition by s.environment);
