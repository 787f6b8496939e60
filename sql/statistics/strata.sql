-- Question: which scores does the bootstrap resample together?
-- Grain: one row of the table that `cells` names, which has environment, method, scores and run_count, in a known
--   environment. too_large says that it gets no interval.
create or replace macro internal.strata(cells) as table
select
    -- Twelve digits, because the last ones of a mean vary with the thread count and would break ties at random.
    * replace (list_transform(scores, lambda score: printf('%.12g', score)::double) as scores),
    -- Round r takes resample (r * stride + shift) % 1999.
    -- So each stratum has its own order, and as 1999 is prime, no resample comes twice.
    (1 + md5_number_lower(concat('stride', method, '/', environment)) % 1998)::bigint as stride,
    (md5_number_lower(concat('shift', method, '/', environment)) % 1999)::bigint as shift,
    case when sum(run_count) over everything > 2000 then 499 else 1999 end as round_count,
    run_count > 500 or sum(run_count) over everything > 20000 as too_large
from query_table(cells)
where environment is not null
window everything as (partition by true);  -- an empty window can fail in DuckDB 1.4 and 1.5
