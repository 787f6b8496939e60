-- Question: which settings differ between two runs, each named by id, name or path?
-- Grain: one setting that differs. Numbers count by value.
-- Caveat: a value is NULL where the run lacks the setting, and the text null where it is set to null; type_a and
--   type_b say absent or null. Seeds, paths and times are hidden unless incidental := true.
create or replace macro config_diff(a, b, incidental := false) as table
with pair as materialized (
    select one.run_id as run_a, other.run_id as run_b
    from (select a as wanted) arguments,
        internal.find_run(a::varchar, null::varchar) one, internal.find_run(b::varchar, null::varchar) other
),

side_a as (select c.* from configs c join pair on c.run_id = pair.run_a),

side_b as (select c.* from configs c join pair on c.run_id = pair.run_b)

select
    coalesce(x.key, y.key) as key,
    coalesce(x.parameter, y.parameter) as parameter,
    case when x.key is not null then coalesce(x.value, 'null') end as value_a,
    case when y.key is not null then coalesce(y.value, 'null') end as value_b,
    case when x.key is null then 'absent' else x.value_type end as type_a,
    case when y.key is null then 'absent' else y.value_type end as type_b
from side_a x
full join side_b y on y.key = x.key
where (incidental or not coalesce(x.incidental and y.incidental, x.incidental, y.incidental))
    and (
        x.key is null or y.key is null or (x.value is null) <> (y.value is null)
        or internal.setting_text(x.value, x.value_number) <> internal.setting_text(y.value, y.value_number)
    )

-- A branch of its own, so that a wrong name is an error even when there are no settings.
union all by name
select run_a as key from pair where run_a is null or run_b is null
order by key;
