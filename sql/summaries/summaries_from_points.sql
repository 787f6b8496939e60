-- Question: what must be known of each curve, so that a view can do without its points?
-- Grain: one row of curve_summaries, whose columns warehouse/schema/summaries.py describes.
-- Caveat: this is the definition. flows/summaries/ works out the same numbers as a run is read.
--   The main curve is the run's own episodes or logged means, else its evaluations, else its checkpoints, else the
--   episodes of a test after training. Evaluations go first because a trainer may score only the models that set a record.
create or replace view internal.summaries_from_points as
with points as materialized (
    select
        *,
        env_step is null and step_unit is not distinct from 'update' as is_update,
        coalesce(env_step, case when is_update then step end)::double as x
    from internal.reward_points
),

extents as materialized (
    select
        run_id, phase, reward_kind,
        row_number() over () as curve,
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
        max(elapsed_seconds) - first_second as seconds,
        max(coalesce(env_step, step)) as last_step,
        count(*) as point_count,
        avg(reward) as mean_reward,
        min(reward) as lowest_reward,
        max(reward) as highest_reward,
        sum(reward * reward) as square_sum,
        max(env_step) as last_env_step,
        coalesce(bool_or(env_step_estimated), false) as env_step_estimated,
        bool_or(is_update) as counts_updates,
        max(step) filter (is_update) as last_update,
        min(x) as first_step,
        internal.round_width(max(x), 1) as own_width,
        -- 2 does not divide 5.
        case when own_width::varchar like '2%' then own_width / 2 else own_width end as bin_width
    from points
    group by run_id, phase, reward_kind
),

placed as not materialized (
    select
        c.curve, p.reward, p.episode, case when c.reward_kind = 'mean' then p.elapsed_seconds end as mean_seconds,
        case c.basis when 'steps' then p.env_step when 'episodes' then p.episode else p.step end as place,
        case
            when c.last_position > 0 then greatest(1, ceil(place::double * 10 / c.last_position))
            -- Means that were logged with no step are all at 0, and only their times tell them apart.
            when c.last_position = 0 and c.reward_kind = 'mean' and c.seconds > 0
                then greatest(1, ceil((p.elapsed_seconds - c.first_second) / c.seconds * 10))
            else 10
        end::bigint as tenth,
        case when p.x > 0 then ceil(p.x / c.bin_width) when p.x is not null then 1 end::bigint as bin,
        c.reward_kind = 'evaluation' and coalesce(p.env_step, p.step) >= 0.9 * c.last_step as is_final_evaluation
    from points p
    join extents c using (run_id, phase, reward_kind)
),

by_tenth as (
    select
        curve,
        list(tenth order by tenth) as tenths,
        list(point_count order by tenth) as tenth_counts,
        list(mean_reward order by tenth) as tenth_means,
        max(mean_reward) filter (tenth = 10) as final_reward,
        min(opening)['reward'] as first_reward,
        sum(evaluation_sum) / nullif(sum(evaluation_count), 0) as final_evaluation
    from (
        select
            curve, tenth, count(*) as point_count, avg(reward) as mean_reward,
            min({'at': (place, episode, mean_seconds), 'reward': reward}) filter (place is not null) as opening,
            sum(reward) filter (is_final_evaluation) as evaluation_sum,
            count(*) filter (is_final_evaluation) as evaluation_count
        from placed
        group by curve, tenth
    )
    group by curve
),

by_bin as (
    select
        curve,
        list(bin order by bin) as bins, list(point_count order by bin) as bin_counts, list(total order by bin) as bin_sums
    from (select curve, bin, count(*) as point_count, sum(reward) as total from placed where bin is not null group by all)
    group by curve
),

own as (
    select run_id, phase, reward_kind, max(reward) as highest_own_reward from internal.own_points group by all
)

select
    c.run_id, c.phase, c.reward_kind,
    row_number() over (
        partition by c.run_id
        order by case
            when c.reward_kind = 'checkpoint' then 3
            when c.reward_kind = 'evaluation' then 2
            when c.phase = 'train' or r.mode <> 'train' then 1
            else 4
        end, c.reward_kind, c.phase
    ) = 1 as is_main,
    c.basis, c.point_count, c.mean_reward, t.final_reward, t.final_evaluation, t.first_reward,
    c.lowest_reward, c.highest_reward, own.highest_own_reward, c.square_sum,
    c.last_env_step, c.env_step_estimated, c.counts_updates, c.last_update, c.first_step,
    c.run_id in (select run_id from internal.resume_jumps) as run_jumps,
    t.tenths, t.tenth_counts, t.tenth_means,
    case when b.curve is not null then c.bin_width end as bin_width, b.bins, b.bin_counts, b.bin_sums
from extents c
join main.runs r on r.run_id = c.run_id
join by_tenth t on t.curve = c.curve
left join by_bin b on b.curve = c.curve
left join own on own.run_id = c.run_id and own.phase = c.phase and own.reward_kind = c.reward_kind;
