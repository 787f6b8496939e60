-- Question: which variant does each run belong to, and is it left out of comparisons?
-- Grain: one run. A variant is one config_id, or the runs that share a user's variant label.
-- Caveat: a variant is named by what sets it apart from its algorithm's others in that environment, so its name can
--   change when runs are added. It is NULL for a test, a duplicate and an overwritten run.
create or replace view variants as
with logged as (
    select
        run_id,
        count(*) filter (phase = 'train') as train_points,
        count(env_step) filter (phase = 'train') as train_steps
    from internal.reward_points
    group by run_id
)

select
    r.run_id, r.name, r.environment, r.algorithm, n.variant, r.config_id,
    case
        when r.mode <> 'train' then 'a ' || r.mode || ' run'
        when r.duplicate_of is not null then 'a duplicate of ' || r.duplicate_of
        when r.source_state = 'overwritten' then 'overwritten by a new training'
        when l.run_id is null then 'no reward logged'
    end as left_out,
    case
        when left_out is not null then left_out
        when l.train_points = 0 then 'no training reward logged'
        when l.train_steps = 0 then 'no step counts'
    end as left_out_of_steps
from runs r
left join internal.named_runs n on n.run_id = r.run_id
left join logged l on l.run_id = r.run_id;
