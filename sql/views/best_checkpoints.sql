-- Question: which saved model of each run scored best, and is its file still there?
-- Grain: one run with a checkpoint. A tie goes to the later step, and with no score at all the latest model is given.
-- Caveat: the best of many noisy scores overstates the model. Scores of different kinds do not compare, nor do the
--   ELOs of different runs. last_reward is the latest that the trainer logged for a checkpoint.
create or replace view best_checkpoints as
with saves as (
    select
        *,
        row_number() over (
            partition by run_id
            order by step is null and is_final desc, step desc nulls last, created_at desc nulls last, path
        ) as recency
    from internal.checkpoint_scores
    -- A replaced launch's model is given only for a run that has no other.
    qualify not superseded or (file_exists and bool_and(superseded) over (partition by run_id))
),

best as (
    select
        *,
        arg_min(reward, recency) filter (isfinite(reward)) over run as last_reward,
        score_kind = 'elo' as is_elo,
        count(*) over run as save_count,
        -- Otherwise only its path put it first.
        step is not null or coalesce(is_final, false) or created_at is not null or save_count = 1 as is_known_latest,
        count(*) filter (score is null and step is not null) over run as unscored_count
    from saves
    window run as (partition by run_id)
    -- An evaluation is better evidence than the training curve, and may be on another scale.
    qualify row_number() over (
        partition by run_id
        order by is_replaced, score_kind is not distinct from 'evaluation' desc, score desc nulls last,
            score is null and not file_exists, recency
    ) = 1
)

select
    c.run_id, r.name, r.environment, r.algorithm,
    c.step, c.step_unit, c.env_step, c.reward, c.reward_kind, c.last_reward,
    r.source, c.path,
    case when r.source_state <> 'present' then false else c.file_exists end as file_exists,
    c.score, c.score_kind,
    internal.caveat_column(internal.caveat_texts([
        internal.caveat_when(c.score is null and c.is_known_latest, 'no_scored_model'),
        internal.caveat_when(c.score is null and not c.is_known_latest, 'no_ordered_model', facts := [c.save_count]),
        internal.caveat_when(
            c.score is not null and c.unscored_count > 0, 'unscored_models', facts := [c.unscored_count, c.save_count]
        ),
        internal.caveat_when(c.is_replaced, 'replaced_model'),
        internal.caveat_when(c.is_elo, 'elo_within_run'),
        internal.caveat_when(c.is_self_play and not c.is_elo, 'self_play_without_elo'),
        internal.caveat_when(
            c.score is not null and r.total_steps < r.step_budget / 20, 'barely_trained',
            facts := [format('{:,}', r.total_steps), format('{:,}', r.step_budget)]
        ),
        internal.caveat_when(staged.run_id is not null, 'curriculum'),
        internal.caveat_when(c.has_stale_status, 'stale_status'),
        internal.caveat_when(r.duplicate_of is not null, 'copied_run')
    ])) as caveat
from best c
join runs r on r.run_id = c.run_id
left join (select distinct run_id from run_attributes where kind = 'curriculum') staged on staged.run_id = c.run_id;
