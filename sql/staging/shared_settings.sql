-- Question: what value does each run give to each setting that has a shared name?
-- Grain: one run and one shared name. Where the run's keys for it disagree, number is NULL and text lists them.
create or replace view internal.shared_settings as
select
    run_id, parameter,
    count(distinct coalesce(value_number::varchar, value)) = 1 as agreed,
    case when agreed then min(value_number) end as number,
    case when agreed then min(value) else string_agg(key || '=' || value, '; ' order by key) end as text
from main.configs
where parameter is not null and value is not null
group by run_id, parameter;
