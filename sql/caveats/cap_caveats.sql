-- Question: in which environments were episodes cut off at different lengths?
-- Grain: one such environment, among the runs in run_ids (NULL for all).
-- Caveat: many trainers do not record a cap. Theirs shows only when an episode outlasts another run's cap.
create or replace macro internal.cap_caveats(run_ids) as table
with chosen as (
    select r.run_id, r.environment, r.episode_cap
    from (select run_ids as wanted) arguments, main.runs r
    where internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of) is null
        and (wanted is null or list_contains(wanted::varchar[], r.run_id))
),

stated as (
    select environment, list_sort(list(distinct episode_cap)) as caps
    from chosen
    where episode_cap is not null and environment is not null
    group by environment
),

observed as (
    select c.environment, max(e.length) as longest
    from main.episodes e
    join (select * from chosen semi join stated using (environment) where episode_cap is null) c on c.run_id = e.run_id
    where not e.superseded and e.phase = 'train'
    group by c.environment
)

select
    s.environment,
    internal.caveat_when(
        true, case when o.longest > s.caps[-1] then 'longer_than_caps' else 'unequal_caps' end,
        facts := [array_to_string(s.caps, ', '), o.longest::varchar]
    ) as caveat
from stated s
left join observed o on o.environment = s.environment
where len(s.caps) > 1 or o.longest > s.caps[1];
