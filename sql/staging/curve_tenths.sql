-- Question: how did each run do in each tenth of its main curve?
-- Grain: one tenth, from 1 to 10, that has a point. The main curve is the run's own episodes or logged means, else
--   its evaluations, else its checkpoints, else the episodes of a test after training.
-- Caveat: evaluations go before checkpoints because a trainer may score only the models that set a record.
create or replace view internal.curve_tenths as
with extents as (
    select
        run_id, phase, reward_kind,
        case count(*)
            when count(env_step) then 'steps'
            when count(episode) then 'episodes'
            when count(step) then 'logged steps'
            else 'all points'
        end as basis,
        case basis
            when 'steps' then max(env_step) when 'episodes' then max(episode) when 'logged steps' then max(step)
        end as last_position,
        min(elapsed_seconds) as first_second,
        max(elapsed_seconds) - first_second as seconds
    from internal.reward_points
    group by run_id, phase, reward_kind
),

main_curves as (
    select x.*
    from extents x
    join main.runs r on r.run_id = x.run_id
    qualify row_number() over (
        partition by x.run_id
        order by case
            when x.reward_kind = 'checkpoint' then 3
            when x.reward_kind = 'evaluation' then 2
            when x.phase = 'train' or r.mode <> 'train' then 1
            else 4
        end, x.reward_kind
    ) = 1
),

placed as (
    select
        p.*, c.basis,
        case c.basis when 'steps' then p.env_step when 'episodes' then p.episode else p.step end as place,
        case
            when c.last_position > 0 then greatest(1, ceil(place::double * 10 / c.last_position))
            -- Means that were logged with no step are all at 0, and only their times tell them apart.
            when c.last_position = 0 and c.reward_kind = 'mean' and c.seconds > 0
                then greatest(1, ceil((p.elapsed_seconds - c.first_second) / c.seconds * 10))
            else 10
        end as tenth
    from internal.reward_points p
    join main_curves c on c.run_id = p.run_id and c.phase = p.phase and c.reward_kind = p.reward_kind
)

select
    run_id, tenth,
    any_value(phase) as phase,
    any_value(reward_kind) as reward_kind,
    any_value(basis) as basis,
    count(*) as point_count,
    avg(reward) as mean_reward,
    sum(reward * reward) as square_sum,
    min(reward) as lowest_reward,
    max(reward) as highest_reward,
    arg_min(reward, place) as first_reward,
    max(env_step) as last_env_step,
    bool_or(env_step_estimated) as env_step_estimated,
    max(case when step_unit = 'update' and env_step is null then step end) as last_update
from placed
group by run_id, tenth;
