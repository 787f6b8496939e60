-- Question: what does each checkpoint score, and by what measure?
-- Grain: one checkpoint. The score is the ELO in self-play, else the logged reward, else the training curve at its step.
-- Caveat: a curve speaks only for steps near a point: from half of its usual interval before to two after, or within a
--   hundredth of the step.
create or replace view internal.checkpoint_scores as
with self_play as (
    select run_id, try_cast(min(value) filter (key = 'elo') as double) as final_elo
    from main.run_attributes
    where kind = 'self_play'
    group by run_id
),

ratings as materialized (
    select run_id, 'env_step' as unit, step as x, value
    from main.metrics
    where tag = 'Self-play/ELO' and not superseded and isfinite(value) and run_id in (select run_id from self_play)
),

saves as materialized (
    select
        c.*,
        stale.run_id is not null as has_stale_status,
        -- A status file outlives --force, and goes on listing the models of the training before.
        c.superseded or coalesce(has_stale_status and c.created_at < r.started_at, false) as is_replaced,
        self_play.run_id is not null as is_self_play,
        rated.run_id is not null or coalesce(isfinite(self_play.final_elo), false) as is_rated,
        case when c.is_final and c.step = r.total_steps and isfinite(self_play.final_elo) then self_play.final_elo end
            as listed_elo,
        -- A team's checkpoints are logged with its single agents' reward.
        case when isfinite(c.reward) and not is_rated
            and r.reward_tag is distinct from 'Environment/Group Cumulative Reward' then c.reward end as logged_score,
        coalesce(
            c.env_step, case when c.is_final and c.step is null and r.status = 'finished' then r.total_steps end
        ) as at_env_step,
        case when at_env_step is null then c.step_unit else 'env_step' end as unit,
        coalesce(at_env_step, c.step) as x
    from main.checkpoints c
    join main.runs r on r.run_id = c.run_id
    left join (select distinct run_id from main.problems where code = 'stale_status') stale on stale.run_id = c.run_id
    left join self_play on self_play.run_id = c.run_id
    left join (select distinct run_id from ratings) rated on rated.run_id = c.run_id
),

rewards as (
    select
        p.run_id, s.unit, p.reward, p.reward_kind, p.episode,
        case
            when s.unit = 'env_step' then p.env_step
            when s.unit = 'episode' then p.episode
            when s.unit = p.step_unit then p.step
        end as x
    from internal.reward_points p
    join (select distinct run_id, unit from saves where logged_score is null and not is_rated and x is not null) s
        on s.run_id = p.run_id
    where p.phase = 'train' and p.reward_kind <> 'checkpoint'
),

-- One episode is mostly luck, so it stands for the ten that end with it.
smoothed as (
    select run_id, unit, x, case when reward_kind = 'episode' then avg(reward) over recent else reward end as value
    from rewards
    where x is not null
    window recent as (partition by run_id, unit order by x, episode rows 9 preceding)

    union all

    select * from ratings
),

spaced as (
    select run_id, unit, x, avg(value) as value, x::double - lag(x, 1, 0) over (partition by run_id, unit order by x) as gap
    from smoothed
    group by run_id, unit, x
),

-- A stretch that is missing must not widen a point's reach, so the usual interval is a median.
points as materialized (
    select *, quantile_disc(gap, 0.5) over (partition by run_id, unit) as usual_gap from spaced
),

placed as (
    select
        s.*,
        case when s.x::double - earlier.x <= greatest(2 * earlier.usual_gap, s.x / 100)
            then s.x::double - earlier.x end as behind,
        case when later.x::double - s.x <= greatest(later.usual_gap / 2, s.x / 100)
            then later.x::double - s.x end as ahead,
        case
            when s.is_replaced then null
            when s.listed_elo is not null then s.listed_elo
            when ahead < coalesce(behind, 'infinity') then later.value
            when behind is not null then earlier.value
        end as curve_score
    from saves s
    asof left join points earlier on earlier.run_id = s.run_id and earlier.unit = s.unit and earlier.x <= s.x
    asof left join points later on later.run_id = s.run_id and later.unit = s.unit and later.x > s.x
)

select
    * exclude (is_rated, listed_elo, logged_score, at_env_step, unit, x, behind, ahead, curve_score),
    coalesce(logged_score, curve_score) as score,
    case
        when logged_score is not null then reward_kind
        when curve_score is not null then case when is_rated then 'elo' else 'curve' end
    end as score_kind
from placed;
