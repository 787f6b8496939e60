-- Question: which variant does each run belong to, and is it left out of comparisons?
-- Grain: one run. A variant is a group of repeats, or the runs that share a user's variant label.
-- Caveat: a variant is named by what sets it apart from its algorithm's others in that environment, so its name can
--   change when runs are added. It is NULL for a test, a duplicate, a piece and an overwritten run.
create or replace view variants as
with logged as (
    select
        run_id,
        bool_or(phase = 'train') as has_training,
        bool_or(phase = 'train' and (last_env_step is not null or counts_updates)) as has_steps
    from internal.curve_summaries
    group by run_id
),

reasons as (
    select
        r.run_id, r.name, r.environment, r.algorithm, n.variant, r.config_id,
        coalesce(r.duplicate_of, r.part_of) as other_run,
        coalesce(
            internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of),
            case
                when l.run_id is null and r.run_id in (from internal.rewardless_runs) then 'rewardless'
                when l.run_id is null then 'no_reward'
                when n.is_aborted then 'aborted'
            end
        ) as code,
        case when not l.has_training then 'no_train_reward' when not l.has_steps then 'no_steps' end as steps_code
    from runs r
    left join logged l on l.run_id = r.run_id
    left join internal.named_runs n on n.run_id = r.run_id
)

select
    r.run_id, r.name, r.environment, r.algorithm, r.variant, r.config_id,
    internal.left_out_text(r.code, subject := r.other_run) as left_out,
    internal.left_out_text(coalesce(r.code, r.steps_code), subject := r.other_run) as left_out_of_steps
from reasons r;
