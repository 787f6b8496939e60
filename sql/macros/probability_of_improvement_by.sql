-- Question: how likely is a run of one method to score above a run of another, by the scores that these arguments choose?
-- Grain: one ordered pair of methods, as in probability_of_improvement.
create or replace macro probability_of_improvement_by(
    phase := 'train', metric := null, budget := null, group_by := 'algorithm', run_ids := null
) as table
with sides as materialized (
    select * from internal.method_strata(phase, metric, budget, group_by, run_ids)
),

-- Scores are sorted, so each run of x is placed by how many runs of y lie below it, and how many up to it.
matches as materialized (
    select
        x.series as x_number, y.series as y_number,
        x.method as x_name, y.method as y_name, x.algorithm as x_algorithm, y.algorithm as y_algorithm,
        x.run_count as x_size, x.stride as x_stride, x.shift as x_shift,
        y.run_count as y_size, y.stride as y_stride, y.shift as y_shift,
        list_transform(x.scores, lambda own: len(list_filter(y.scores, lambda rival: rival < own)) + 1) as below,
        list_transform(x.scores, lambda own: len(list_filter(y.scores, lambda rival: rival <= own)) + 1) as up_to,
        x.round_count, x.too_large or y.too_large as too_large,
        x.caveat_codes || y.caveat_codes as caveat_codes
    from sides x
    join sides y on y.environment = x.environment and x.series < y.series
),

pairs as materialized (
    select
        x_number, y_number, any_value(x_name) as x_name, any_value(y_name) as y_name,
        min(x_algorithm) as x_algorithm, min(y_algorithm) as y_algorithm,
        avg(((list_sum(below) + list_sum(up_to)) / 2 - x_size) / (x_size * y_size)) as share,
        count(*) as environment_count,
        min(least(x_size, y_size)) > 1 and not bool_or(too_large) as has_interval,
        [internal.caveat_when(bool_or(too_large), 'too_many_runs')] as own_caveats,
        list(caveat_codes) as code_lists
    from matches
    group by x_number, y_number
),

tallies as materialized (
    select * from internal.tallies((select list(distinct run_count) from sides where not too_large))
),

rounds as (
    select
        *,
        (round_number * x_stride + x_shift) % 1999 as x_resample,
        (round_number * y_stride + y_shift) % 1999 as y_resample
    from (
        select m.*, unnest(range(m.round_count)) as round_number
        from matches m
        join pairs p on p.x_number = m.x_number and p.y_number = m.y_number and p.has_interval
    )
),

-- Left joins, though every row has a match: they fix the order, and any other order multiplies the rows.
drawn as (
    select
        r.x_number, r.y_number,
        avg(
            (list_dot_product(x.weights, list_select(y.running, r.below))
                + list_dot_product(x.weights, list_select(y.running, r.up_to))) / (2 * r.x_size * r.y_size)
        ) as share
    from rounds r
    left join tallies x on x.size = r.x_size and x.resample = r.x_resample
    left join tallies y on y.size = r.y_size and y.resample = r.y_resample
    group by r.x_number, r.y_number, r.round_number
),

intervals as (
    select x_number, y_number, quantile_cont(share, 0.025) as low, quantile_cont(share, 0.975) as high
    from drawn
    group by x_number, y_number
)

select
    case when mirrored then p.y_algorithm else p.x_algorithm end as algorithm,
    case when mirrored then p.x_name else p.y_name end as baseline,
    round(case when mirrored then 1 - p.share else p.share end, 10) as probability,
    round(case when mirrored then 1 - i.high else i.low end, 10) as ci_low,
    round(case when mirrored then 1 - i.low else i.high end, 10) as ci_high,
    p.environment_count,
    internal.caveat_column(internal.caveat_texts(p.own_caveats) || internal.merged_caveats(p.code_lists)) as caveat,
    case when mirrored then p.y_name else p.x_name end as method,
    case when mirrored then p.x_algorithm else p.y_algorithm end as baseline_algorithm
from pairs p
left join intervals i on i.x_number = p.x_number and i.y_number = p.y_number
cross join (values (false), (true)) directions(mirrored)
order by method, baseline;
