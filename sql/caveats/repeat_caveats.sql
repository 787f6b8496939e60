-- Question: in which environments do some runs count frames, and others decisions or another number of frames?
-- Grain: one such environment, among the runs in run_ids (NULL for all).
-- Caveat: most trainers do not record it. They are listed as unknown, beside a run that is known to count frames.
create or replace macro internal.repeat_caveats(run_ids) as table
with stated as (
    select r.environment, list_sort(list(distinct r.action_repeat)) as repeats
    from (select run_ids as wanted) arguments, main.runs r
    where internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of) is null
        and (wanted is null or list_contains(wanted::varchar[], r.run_id))
        and r.environment is not null
        and r.status is distinct from 'empty'
    group by r.environment
),

listed as (
    select environment, list_transform(repeats, lambda size: coalesce(size::varchar, 'unknown')) as sizes
    from stated
    where len(repeats) > 1 and list_max(repeats) > 1
)

select environment, internal.caveat_when(true, 'unequal_repeats', facts := [array_to_string(sizes, ', ')]) as caveat
from listed;
