-- Question: what did each method score in each environment, and what scale makes the environments comparable?
-- Grain: one row of strata. normal has the scores as (score - low) / (high - low), and is NULL if the two are equal.
-- Caveat: low and high are from reference_scores, else the worst and the best run's. A metric has no reference scores.
--   `scored_table` names a table with the rows of method_runs.
create or replace macro internal.scaled_strata(scored_table, metric, run_ids) as table
with method_cells as (
    select
        environment, algorithm, method, run_count, scores,
        list_transform(caveats, lambda raised: raised['code']) as caveat_codes
    from (select scored_table as wanted) arguments, internal.standings(scored_table, run_ids, pooled := true)
)

select
    s.*, dense_rank() over (order by s.method) as series,
    r.low is null as by_default,
    coalesce(r.low, min(s.scores[1]) over (partition by s.environment)) as zero,
    coalesce(r.high, max(s.scores[-1]) over (partition by s.environment)) as one,
    case when one <> zero then list_transform(s.scores, lambda score: (score - zero) / (one - zero)) end as normal
from (select scored_table as wanted) arguments, internal.strata('method_cells') s
left join main.reference_scores r on r.environment = s.environment and isfinite(r.high - r.low) and metric is null;
