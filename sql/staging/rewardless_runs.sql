-- Question: which runs have no reward by design, such as supervised trainings?
-- Grain: one such run. A rule that names a reward tag takes it off the list.
create or replace view internal.rewardless_runs as
select run_id
from main.runs
semi join (select run_id from main.run_attributes where kind = 'training' and key = 'has_reward' and value = 'false')
    using (run_id)
where reward_tag is null;
