-- Offends: rows that name a run which is not in runs.
-- The large tables are named only after their ids are found: one column alone is read from its dictionaries.
with mentions as (
    select distinct 'checkpoints' as table_name, run_id from checkpoints
    union all select distinct 'configs', run_id from configs
    union all select 'episodes', run_id from (select distinct run_id from episodes)
    union all select distinct 'evaluations', run_id from evaluations
    union all select 'metrics', run_id from (select distinct run_id from metrics)
    union all select distinct 'run_attributes', run_id from run_attributes
    union all select distinct 'problems', run_id from problems where run_id is not null
    union all select 'runs.' || pointer, run_id from (
        unpivot (select parent_run_id, duplicate_of, part_of from runs) on columns(*) into name pointer value run_id
    )
)
select table_name, run_id
from mentions
anti join runs using (run_id);
