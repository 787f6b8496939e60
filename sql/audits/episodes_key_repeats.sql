-- Offends: a run and phase whose episodes are not numbered 1 to n.
-- The three sums stand in for a count of distinct numbers, which would cost a hash table of every episode.
select run_id, phase
from episodes
group by run_id, phase
having min(episode) <> 1 or max(episode) <> count(*) or 2 * sum(episode) <> count(*) * (count(*) + 1);
