-- Question: when did each run start, when did it stand still between launches, and how long are its steps?
-- Grain: one run. A pause's start counts in seconds from the run's. pauses is NULL for a run with none.
create or replace view internal.run_clocks as
select
    r.run_id, r.mode, r.reward_tag, r.started_at, p.pauses, r.step_size, r.step_size_unit, r.step_offset,
    coalesce(r.inferred like '%step_size%', false) or resized.run_id is not null as step_size_estimated
from main.runs r
-- A resume counts all earlier steps at its own size.
left join (
    select coalesce(part_of, run_id) as run_id from main.runs group by all having min(step_size) < max(step_size)
) resized on resized.run_id = r.run_id
left join (
    select run_id, list({'start': try_cast(key as double), 'seconds': try_cast(value as double)}) as pauses
    from main.run_attributes
    where kind = 'pause'
    group by run_id
) p on p.run_id = r.run_id;
