-- Offends: a run and phase whose episodes are not numbered 1 to n.
-- The variable runlake_begun may list runs whose first episodes have passed before, and are not shown again.
-- The three sums stand in for a count of distinct numbers, which would cost a hash table of every episode.
-- Training episodes, which are nearly all, are taken apart: grouping by one column takes half the time.
with numbers as (
    select run_id, 'train' as phase, min(episode) as low, max(episode) as high, sum(episode) as total, count(*) as n
    from episodes
    where episodes.phase = 'train'
    group by run_id
    union all
    select run_id, phase, min(episode), max(episode), sum(episode), count(*)
    from episodes
    where phase is distinct from 'train'
    group by run_id, phase
)
select run_id, phase
from numbers
where high - low + 1 <> n or 2 * total <> n * (low::hugeint + high)
    or low <> 1 and not list_contains(coalesce(getvariable('runlake_begun')::varchar[], []), run_id);
