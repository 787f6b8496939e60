-- Question: which saved model of each run scored best, and is its file still there?
-- Grain: one run with a scored checkpoint. A tie goes to the later step.
-- Caveat: the best of many noisy scores overstates the model. last_reward is the latest scored checkpoint's.
create or replace view best_checkpoints as
with scored as (
    select
        *,
        row_number() over (
            partition by run_id
            order by step is null and is_final desc, step desc nulls last, created_at desc nulls last, path
        ) as recency
    from checkpoints
    where not superseded and isfinite(reward)
)

select
    c.run_id, r.name, r.environment, r.algorithm,
    c.step, c.step_unit, c.env_step, c.reward, c.reward_kind,
    arg_min(c.reward, c.recency) over (partition by c.run_id) as last_reward,
    r.source, c.path,
    case when r.source_state <> 'present' then false else c.file_exists end as file_exists
from scored c
join runs r on r.run_id = c.run_id
qualify row_number() over (partition by c.run_id order by c.reward desc, c.recency) = 1;
