-- Question: what are the rows of pairwise_tests, for the rows of method_runs in the table that `scored_table` names?
-- Grain: one ordered pair of methods in one environment.
create or replace macro internal.tested_pairs(scored_table) as table
with sides as materialized (
    select
        member.environment as environment, method, count(*) as size,
        min(final_reward) = max(final_reward) as is_constant,
        case when is_constant then min(final_reward) else avg(final_reward) end as mean,
        case when is_constant and size > 1 then 0 else var_samp(final_reward) / size end as spread
    from query_table(scored_table)
    where counts
    group by member.environment, method
),

pairs as materialized (
    select
        x.environment, x.method as x_name, y.method as y_name, x.size as x_size, y.size as y_size,
        x.mean - y.mean as gap, sqrt(x.spread + y.spread) as error,
        case when error > 0
            then pow(x.spread + y.spread, 2) / (pow(x.spread, 2) / (x.size - 1) + pow(y.spread, 2) / (y.size - 1))
        end as freedom,
        atan2(sqrt(freedom), abs(gap) / error) as angle
    from sides x
    join sides y on y.environment is not distinct from x.environment and x.method < y.method
),

tested as materialized (
    select
        *,
        case when error = 0 then (gap = 0)::double when error > 0 then least(internal.t_tails(angle, freedom), 1) end as p,
        case when error = 0 then 0 when error > 0 then error * internal.t_critical(freedom) end as margin
    from pairs
),

ranked as (
    select *, p * (count(p) over (partition by environment) + 1 - rank() over by_p) as raised
    from tested
    window by_p as (partition by environment order by p nulls last)
),

corrected as (
    select
        *,
        case when p is not null then least(max(raised) over (partition by environment order by p nulls last), 1) end
            as holm
    from ranked
)

select
    environment,
    case when mirrored then y_name else x_name end as method,
    case when mirrored then x_name else y_name end as baseline,
    case when mirrored then 0 - gap else gap end as difference,
    difference - margin as ci_low, difference + margin as ci_high, p as p_value, holm as p_holm,
    case when mirrored then y_size else x_size end as run_count,
    case when mirrored then x_size else y_size end as baseline_run_count
from corrected
cross join (values (false), (true)) directions(mirrored);
