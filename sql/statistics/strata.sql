-- Question: which scores does the bootstrap resample together?
-- Grain: one algorithm in one known environment. too_large says that it gets no interval.
create or replace macro internal.strata(most_runs := 500) as table
select
    environment, algorithm, run_count,
    dense_rank() over (order by algorithm) as algorithm_number,
    -- Twelve digits, because the last ones of a mean vary with the thread count and would break ties at random.
    list_transform(scores, lambda score: printf('%.12g', score)::double) as scores,
    list_transform(caveats, lambda raised: raised['code']) as caveat_codes,
    -- Round r takes resample (r * stride + shift) % 1999.
    -- So each stratum has its own order, and as 1999 is prime, no resample comes twice.
    (1 + md5_number_lower(concat('stride', algorithm, '/', environment)) % 1998)::bigint as stride,
    (md5_number_lower(concat('shift', algorithm, '/', environment)) % 1999)::bigint as shift,
    case when sum(run_count) over () > 2000 then 499 else 1999 end as round_count,
    run_count > arguments.most or sum(run_count) over () > 20000 as too_large
from (select most_runs as most) arguments, internal.standings(true)
where environment is not null;
