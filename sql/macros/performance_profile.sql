-- Question: what share of a method's runs score above each threshold of normalised score?
-- Grain: one method at one threshold. The share is taken within each environment, and then averaged over them.
-- Caveat: by default there are 51 thresholds, from 0 or the lowest score to 1 or the highest. The interval is a 95%
--   bootstrap stratified by environment, for each threshold by itself.
create or replace macro performance_profile(
    phase := 'train', metric := null, budget := null, group_by := 'algorithm', run_ids := null, thresholds := null
) as table
with scaled as materialized (
    select * from internal.method_strata(phase, metric, budget, group_by, run_ids)
),

described as materialized (
    select * from internal.described_series('scaled', has_iqm := false)
),

grid as materialized (
    select coalesce(
        list_sort(list_distinct(thresholds::double[])),
        list_transform(range(51), lambda place: round(lowest + (highest - lowest) * place / 50, 10))
    ) as levels
    from (select least(min(list_min(normal)), 0) as lowest, greatest(max(list_max(normal)), 1) as highest from scaled)
),

-- Runs are numbered by rising score, so a threshold is placed by how many runs lie at or below it.
placed as materialized (
    select
        s.series, s.run_count, s.stride, s.shift, s.round_count,
        list_transform(g.levels, lambda level: len(list_filter(s.normal, lambda score: score <= level)) + 1) as up_to
    from scaled s, grid g
    where s.normal is not null
),

rounds as (
    select p.*, unnest(range(p.round_count)) as round_number
    from placed p
    join described d on d.series = p.series and d.has_interval
),

-- Round -1 is the scores as they are.
drawn as (
    select series, -1 as round_number, run_count, list_transform(up_to, lambda place: place - 1.0::double) as at_or_below
    from placed
    union all
    select r.series, r.round_number, r.run_count, list_select(t.running, r.up_to)
    from rounds r
    left join internal.tallies((select list(distinct run_count) from scaled where not too_large)) t
        on t.size = r.run_count and t.resample = (r.round_number * r.stride + r.shift) % 1999
),

shares as (
    select series, round_number, place, 1 - avg(count_below / run_count) as share
    from (select *, unnest(at_or_below) as count_below, generate_subscripts(at_or_below, 1) as place from drawn)
    group by series, round_number, place
),

measured as (
    select
        series, place,
        round(max(share) filter (round_number = -1), 10) as fraction,
        round(quantile_cont(share, 0.025) filter (round_number >= 0), 10) as ci_low,
        round(quantile_cont(share, 0.975) filter (round_number >= 0), 10) as ci_high
    from shares
    group by series, place
)

select d.method, g.levels[m.place] as threshold, m.fraction, m.ci_low, m.ci_high, d.run_count, d.environment_count, d.caveat
from (select group_by as wanted) arguments, grid g, measured m
join described d on d.series = m.series
order by d.method, threshold;
