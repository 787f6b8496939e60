-- Question: when did each run start, and when did it stand still between launches?
-- Grain: one run. A pause's start counts in seconds from the run's. pauses is NULL for a run with none.
create or replace view internal.run_clocks as
select r.run_id, r.mode, r.reward_tag, r.started_at, p.pauses
from main.runs r
left join (
    select run_id, list({'start': try_cast(key as double), 'seconds': try_cast(value as double)}) as pauses
    from main.run_attributes
    where kind = 'pause'
    group by run_id
) p on p.run_id = r.run_id;
