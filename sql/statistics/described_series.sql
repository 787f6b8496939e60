-- Question: over how many runs and environments does each series of normalised scores reach, and with what caveats?
-- Grain: one series of the table that `scaled_table` names, which has the columns of method_strata.
create or replace macro internal.described_series(scaled_table, has_iqm := true) as table
with totals as (
    select
        series, any_value(method) as method, min(algorithm) as algorithm,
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
            internal.caveat_when(has_iqm and min(len(normal)) < max(len(normal)), 'unequal_run_counts')
        ] as own_caveats,
        list(caveat_codes) filter (normal is not null) as code_lists
    from
        query_table(scaled_table),
        (select count(distinct environment) as environments from query_table(scaled_table) where normal is not null) known
    group by series
)

select
    * exclude (own_caveats, code_lists),
    internal.caveat_column(list_concat(internal.caveat_texts(own_caveats), internal.merged_caveats(code_lists))) as caveat
from totals;
