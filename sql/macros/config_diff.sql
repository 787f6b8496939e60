-- Question: which settings differ between two runs, each named by id, name or path?
-- Grain: one setting that differs. Numbers count by value.
-- Caveat: a value is NULL where the run lacks the setting, and the text null where it is set to null; type_a and
--   type_b say absent or null. Unless incidental := true, it hides seeds, paths and times, and the sections that a
--   live or killed run has not written.
create or replace macro config_diff(a, b, incidental := false) as table
with pair as materialized (
    select one.run_id as run_a, other.run_id as run_b
    from (select a as wanted) arguments,
        internal.find_run(a::varchar, null::varchar) one, internal.find_run(b::varchar, null::varchar) other
)

select key, parameter, value_a, value_b, type_a, type_b
from internal.setting_differences('pair')
where incidental or not (is_incidental or is_unwritten)

-- A branch of its own, so that a wrong name is an error even when there are no settings.
union all by name
select run_a as key from pair where run_a is null or run_b is null
order by key;
