-- Question: how well does each algorithm do over all its environments?
-- Grain: one algorithm and statistic (iqm, mean, median, optimality_gap) of normalised final rewards.
-- Caveat: a score is (final_reward - low) / (high - low), from reference_scores, else from the worst and the best run
--   in the environment. An algorithm's variants are pooled. The interval is a 95% bootstrap stratified by environment,
--   and NULL where an environment has one run or over 500, or there are over 20,000 in all.
create or replace view aggregate_scores as
with scaled as materialized (
    select
        s.* exclude (scores),
        r.low is null as by_default,
        coalesce(r.low, min(s.scores[1]) over (partition by s.environment)) as zero,
        coalesce(r.high, max(s.scores[-1]) over (partition by s.environment)) as one,
        case when one <> zero then list_transform(s.scores, lambda score: (score - zero) / (one - zero)) end as normal
    from internal.strata() s
    left join reference_scores r on r.environment = s.environment and isfinite(r.high - r.low)
),

algorithms as materialized (
    select
        algorithm_number, any_value(algorithm) as algorithm,
        coalesce(sum(len(normal)), 0)::bigint as run_count,
        count(normal) as environment_count,
        min(len(normal)) > 1 and not bool_or(too_large) as has_interval,
        [
            internal.caveat_when(bool_or(too_large), 'too_many_runs'),
            internal.caveat_when(bool_or(by_default and normal is not null), 'default_scale'),
            internal.caveat_when(count(normal) < count(*), 'equal_scores'),
            internal.caveat_when(
                count(normal) < max(known.environments), 'missing_environments',
                facts := [count(normal), max(known.environments)]
            ),
            internal.caveat_when(min(len(normal)) < max(len(normal)), 'unequal_run_counts')
        ] as own_caveats,
        list(caveat_codes) filter (normal is not null) as code_lists
    from scaled, (select count(distinct environment) as environments from scaled where normal is not null) known
    group by algorithm_number
),

described as (
    select
        * exclude (own_caveats, code_lists),
        internal.caveat_column(list_concat(internal.caveat_texts(own_caveats), internal.merged_caveats(code_lists)))
            as caveat
    from algorithms
),

rounds as (
    select s.*, unnest(range(s.round_count)) as round_number
    from scaled s
    join algorithms a on a.algorithm_number = s.algorithm_number and a.has_interval
    where s.normal is not null
),

-- Round -1 is the scores as they are.
drawn as (
    select algorithm_number, -1 as round_number, normal as sample from scaled where normal is not null
    union all
    select r.algorithm_number, r.round_number, list_select(r.normal, p.picks)
    from rounds r
    left join internal.resamples((select list(distinct run_count) from scaled where not too_large)) p
        on p.size = r.run_count and p.resample = (r.round_number * r.stride + r.shift) % 1999
),

pooled as (
    select
        algorithm_number, round_number,
        flatten(list(sample)) as pool,
        avg(list_avg(sample)) as mean_score,
        median(list_avg(sample)) as median_score,
        1 - avg(list_avg(list_transform(sample, lambda score: least(score, 1)))) as gap
    from drawn
    group by algorithm_number, round_number
),

-- The IQM without a sort, which is several times quicker: clamp the scores to the quartiles, so that those to be
-- dropped equal a quartile, and take them off the sum.
measured as (
    select
        algorithm_number, round_number,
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
    a.algorithm, t.statistic,
    round(max(m.results[t.place]) filter (m.round_number = -1), 10) as value,
    round(quantile_cont(m.results[t.place], 0.025) filter (m.round_number >= 0), 10) as ci_low,
    round(quantile_cont(m.results[t.place], 0.975) filter (m.round_number >= 0), 10) as ci_high,
    a.run_count, a.environment_count, a.caveat
from described a
cross join (values (1, 'iqm'), (2, 'mean'), (3, 'median'), (4, 'optimality_gap')) t(place, statistic)
left join measured m on m.algorithm_number = a.algorithm_number
group by all
order by a.algorithm, t.statistic;
