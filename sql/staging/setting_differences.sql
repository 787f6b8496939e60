-- Question: which settings differ within each pair of runs? `pairs` names a table of run_a and run_b.
-- Grain: one setting that differs in one pair. Numbers count by value.
-- Caveat: is_unwritten says that the run which lacks the setting has not written that section at all. It is still
--   running, or it is of ML-Agents and was killed: that trainer writes all but the behavior's settings only on exit.
create or replace macro internal.setting_differences(pairs) as table
with sides as materialized (
    select p.run_a, p.run_b, c.*, c.run_id = p.run_a as is_a, c.run_id = p.run_b as is_b
    from (select run_a, run_b, unnest(list_distinct([run_a, run_b])) as member from query_table(pairs)) p
    join main.configs c on c.run_id = p.member
),

different as (
    select
        coalesce(x.run_a, y.run_a) as run_a,
        coalesce(x.run_b, y.run_b) as run_b,
        coalesce(x.key, y.key) as key,
        coalesce(x.parameter, y.parameter) as parameter,
        case when x.key is not null then coalesce(x.value, 'null') end as value_a,
        case when y.key is not null then coalesce(y.value, 'null') end as value_b,
        case when x.key is null then 'absent' else x.value_type end as type_a,
        case when y.key is null then 'absent' else y.value_type end as type_b,
        coalesce(x.incidental and y.incidental, x.incidental, y.incidental) as is_incidental,
        case when x.key is null then y.run_a when y.key is null then x.run_b end as lacking_run,
        coalesce(x.run_id, y.run_id) as having_run
    from (select * from sides where is_a) x
    full join (select * from sides where is_b) y on y.run_a = x.run_a and y.run_b = x.run_b and y.key = x.key
    where x.key is null or y.key is null or (x.value is null) <> (y.value is null)
        or internal.setting_text(x.value, x.value_number) <> internal.setting_text(y.value, y.value_number)
),

sections as materialized (
    select distinct run_id, split_part(key, '.', 1) as section from sides
)

select
    d.* exclude (lacking_run, having_run),
    coalesce(
        lacking.framework = other.framework and written.section is null and case
            when lacking.framework = 'ml-agents'
                then d.lacking_run not in (select run_id from sections where section = 'checkpoint_settings')
            else lacking.status = 'running'
        end,
        false
    ) as is_unwritten
from different d
left join main.runs lacking on lacking.run_id = d.lacking_run
left join main.runs other on other.run_id = d.having_run
left join sections written on written.run_id = d.lacking_run and written.section = split_part(d.key, '.', 1);
