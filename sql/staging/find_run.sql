-- Question: which run is meant by an id, a name, a path or the start of an id, tried in that order?
-- Grain: one row. It is an error if no run fits, or several do.
create or replace macro internal.find_run(wanted) as table
with candidates as (
    select
        case
            when r.run_id = wanted then 1
            when r.name = wanted then 2
            when r.path = wanted then 3
            when length(wanted) >= 4 and starts_with(r.run_id, wanted) then 4
        end as fit,
        r.run_id, r.path, r.behavior,
        r.duplicate_of is not null or r.source_state is not distinct from 'overwritten' as is_replaced
    from main.runs r
    where fit is not null
    qualify rank() over (order by fit, is_replaced) = 1
)

select
    case count(*)
        when 1 then min(run_id)
        when 0 then error(concat('no run has the id, name or path ', coalesce(wanted, 'NULL')))
        else error(concat(
            count(*), ' runs are called ', wanted, '; choose one by id: ',
            array_to_string(min(concat(run_id, ' (', concat_ws(', ', path, behavior), ')'), 10), ', ')
        ))
    end as run_id
from candidates;
