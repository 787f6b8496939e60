-- Question: which logged numbers are a run's own rewards?
-- Grain: one finite reward point that no other launch replaces.
create or replace view internal.own_points as
select
    e.run_id,
    case when e.phase = 'train' then 'train' else 'eval' end as phase,
    e.env_step, e.env_step_estimated, e.episode, e.elapsed_seconds,
    null::bigint as step, null::varchar as step_unit,
    e.reward, 'episode' as reward_kind
from main.episodes e
anti join (select run_id, mode from main.runs where reward_tag is not null) r
    on r.run_id = e.run_id and r.mode = e.phase
where not e.superseded and isfinite(e.reward)

union all

select
    m.run_id,
    case when r.mode = 'train' then 'train' else 'eval' end,
    internal.env_step_of(m.step, m.step_unit, r),
    r.step_size_estimated and m.step_unit is not distinct from r.step_size_unit,
    case when m.step_unit = 'episode' then m.step end,
    internal.training_seconds(m.logged_at, r.started_at, r.pauses),
    m.step, m.step_unit,
    m.value, 'mean'
from main.metrics m
join internal.run_clocks r on r.run_id = m.run_id and r.reward_tag = m.tag
where not m.superseded and isfinite(m.value)

union all

select
    c.run_id, 'train',
    c.env_step, c.env_step_estimated, case when c.step_unit = 'episode' then c.step end,
    internal.training_seconds(c.created_at, r.started_at, r.pauses),
    c.step, c.step_unit,
    c.reward, 'checkpoint'
from main.checkpoints c
join internal.run_clocks r on r.run_id = c.run_id and r.reward_tag is null and r.mode = 'train'
anti join main.episodes e on e.run_id = c.run_id and e.phase = 'train' and not e.superseded
where not c.superseded and isfinite(c.reward)

union all

select
    v.run_id, 'eval',
    v.env_step, v.env_step_estimated, case when v.step_unit = 'episode' then v.step end, v.elapsed_seconds,
    v.step, v.step_unit,
    v.reward, 'evaluation'
from main.evaluations v
where not v.superseded and not v.best_only and isfinite(v.reward);
