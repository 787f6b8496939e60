-- Question: what are the IQM, mean, median and optimality gap of each series of normalised scores?
-- Grain: one series of the table that `scaled_table` names, and one statistic.
create or replace macro internal.aggregates(scaled_table) as table
with described as materialized (
    select * from internal.described_series(scaled_table)
),

rounds as (
    select s.*, unnest(range(s.round_count)) as round_number
    from query_table(scaled_table) s
    join described a on a.series = s.series and a.has_interval
    where s.normal is not null
),

-- Round -1 is the scores as they are.
drawn as (
    select series, -1 as round_number, normal as sample from query_table(scaled_table) where normal is not null
    union all
    select r.series, r.round_number, list_select(r.normal, p.picks)
    from rounds r
    left join internal.resamples((select list(distinct run_count) from query_table(scaled_table) where not too_large)) p
        on p.size = r.run_count and p.resample = (r.round_number * r.stride + r.shift) % 1999
),

pooled as (
    select
        series, round_number,
        flatten(list(sample)) as pool,
        avg(list_avg(sample)) as mean_score,
        median(list_avg(sample)) as median_score,
        1 - avg(list_avg(list_transform(sample, lambda score: least(score, 1)))) as gap
    from drawn
    group by series, round_number
),

-- The IQM without a sort, which is several times quicker: clamp the scores to the quartiles, so that those to be
-- dropped equal a quartile, and take them off the sum.
measured as (
    select
        series, round_number,
        [
            (list_sum(list_transform(pool, lambda score: least(greatest(score, q1), q3))) - dropped * (q1 + q3))
                / (len(pool) - 2 * dropped),
            mean_score, median_score, gap
        ] as results
    from (
        select
            *, list_aggregate(pool, 'quantile_disc', [0.25, 0.75]) as quartiles,
            quartiles[1] as q1, quartiles[2] as q3, len(pool) // 4 as dropped
        from pooled
    )
)

select
    a.series, a.algorithm, a.method, t.statistic,
    round(max(m.results[t.place]) filter (m.round_number = -1), 10) as value,
    round(quantile_cont(m.results[t.place], 0.025) filter (m.round_number >= 0), 10) as ci_low,
    round(quantile_cont(m.results[t.place], 0.975) filter (m.round_number >= 0), 10) as ci_high,
    a.run_count, a.environment_count, a.caveat
from described a
cross join (values (1, 'iqm'), (2, 'mean'), (3, 'median'), (4, 'optimality_gap')) t(place, statistic)
left join measured m on m.series = a.series
group by all;
