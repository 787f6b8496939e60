-- Question: which one run does a user's word mean?
-- Grain: one row. The best way of runs_called decides, and then a duplicate or overwritten run gives way to another.
--   It is an error if no run fits, or several do.
create or replace macro internal.find_run(word, location) as table
with candidates as (
    select
        r.run_id, r.path, r.behavior,
        r.duplicate_of is not null or r.source_state is not distinct from 'overwritten' as is_replaced
    from internal.runs_called(word, location) c
    join main.runs r on r.run_id = c.run_id
    qualify rank() over (order by c.priority, is_replaced) = 1
)

select
    case count(*)
        when 1 then min(run_id)
        when 0 then error(concat('no run has the id, name or path ', coalesce(word, 'NULL')))
        else error(concat(
            count(*), ' runs are called ', word, '; choose one by id: ',
            array_to_string(min(concat(run_id, ' (', concat_ws(', ', path, behavior), ')'), 10), ', ')
        ))
    end as run_id
from candidates;
