-- Question: which runs need a second look?
-- Grain: one finding about a run. A healthy run has no row, and neither has a duplicate or a piece of another run.
-- Caveat: severity is error, warning or info. collapse is a rule of thumb: the last tenth of the run lost over half of
--   the gain up to its best tenth, and more than noise explains.
create or replace view run_health as
with tenths as (
    select *, arg_max(tenth, (tenth_mean, -tenth)) over (partition by run_id) as peak_tenth
    from (
        select run_id, unnest(tenths) as tenth, unnest(tenth_counts) as tenth_count, unnest(tenth_means) as tenth_mean
        from internal.curve_summaries
        where is_main
    )
),

peaks as (
    select
        run_id,
        max(tenth_mean) as peak,
        min(tenth_mean) filter (tenth <= peak_tenth) as lowest_before,
        sum(tenth_count * tenth_mean * tenth_mean) as squared_means,
        sum(1 / tenth_count) filter (tenth in (peak_tenth, 10)) as error_share
    from tenths
    group by run_id
),

shapes as materialized (
    select
        run_id, phase, reward_kind, last_env_step, last_update, peak,
        point_count as points, lowest_reward as lowest, highest_reward as highest, final_reward as ending,
        least(first_reward, lowest_before) as start,
        -- The standard deviation within tenths, and the standard error of the fall from the peak.
        sqrt(greatest(0, square_sum - squared_means) / greatest(1, point_count - len(tenths))) as noise,
        noise * sqrt(error_share) as fall_error,
        peak - ending as fall,
        points >= 10 and peak > start and fall > greatest((peak - start) / 2, noise, 4 * fall_error) as has_fallen
    from internal.curve_summaries
    join peaks using (run_id)
    where is_main
),

-- Logged means often share their episodes, as in a mean of the last 100, and then wander far in small moves. So their
-- fall must be large, and exceed three standard deviations of what such moves add up to over two tenths of the run.
moves as (
    select m.run_id, m.value - lag(m.value) over (partition by m.run_id order by m.step) as move
    from metrics m
    join runs r on r.run_id = m.run_id and r.reward_tag = m.tag
    semi join (select run_id from shapes where has_fallen and reward_kind = 'mean') s on s.run_id = m.run_id
    where not m.superseded and isfinite(m.value)
),

wandering as (
    select s.run_id
    from shapes s
    join (select run_id, 1.5 * mad(move) as usual_move from moves group by run_id) m on m.run_id = s.run_id
    where s.fall <= greatest(3 * s.noise, abs(s.peak) / 5, abs(s.ending) / 5)
        or m.usual_move <= s.noise and s.fall <= 3 * m.usual_move * sqrt(s.points / 5)
),

jumps as (
    select
        run_id, count(*) as jump_count, max(reward_before - reward_after) as deepest_drop,
        arg_max(
            format('from {:.4g} to {:.4g} at launch {}', reward_before, reward_after, launch),
            abs(reward_after - reward_before)
        ) as largest
    from internal.resume_jumps
    group by run_id
),

launched as (
    select run_id, launch, superseded from metrics
    union all
    select run_id, launch, superseded from episodes
    union all
    select run_id, launch, superseded from evaluations
    union all
    select run_id, null, superseded from checkpoints
),

findings as (
    select
        r.run_id,
        unnest([
            case when s.run_id is null and r.run_id not in (from internal.rewardless_runs) then {
                'finding': 'no_reward',
                'severity': case when r.status in ('empty', 'running') then 'info' else 'warning' end,
                'detail': 'no finite reward was logged'
            } end,
            case when s.points >= 5 and s.lowest = s.highest and r.mode = 'train' then {
                'finding': 'constant_reward', 'severity': 'warning',
                'detail': format('all {} rewards are {:g}', s.points, s.lowest)
            } end,
            case when r.mode = 'train' and s.has_fallen and s.fall > 2 * coalesce(j.deepest_drop, 0)
                and r.run_id not in (select run_id from wandering)
                and r.run_id not in (select run_id from run_attributes where kind = 'self_play') then {
                'finding': 'collapse', 'severity': 'warning',
                'detail': format('reward rose from {:.4g} to {:.4g}, then fell to {:.4g}', s.start, s.peak, s.ending)
            } end,
            case when j.run_id is not null then {
                'finding': 'jump_at_resume', 'severity': 'warning',
                'detail': concat(
                    'reward jumps ', j.largest,
                    case when j.jump_count > 1 then concat(', and at ', j.jump_count - 1, ' more') end,
                    ': the task may have changed'
                )
            } end,
            case when s.phase = 'train' and internal.ends_early(s.last_env_step, s.points, r.total_steps) then {
                'finding': 'curve_ends_early', 'severity': 'warning',
                'detail': format('the last reward is at {:,} of {:,} steps', s.last_env_step, r.total_steps)
            } end,
            case when s.phase = 'train' and s.last_env_step is null and s.last_update is null then {
                'finding': 'no_step_counts', 'severity': 'info',
                'detail': 'its rewards have no environment steps, so it is left out of reward_vs_steps'
            } end,
            case when r.status = 'stopped' and r.run_id not in (
                select run_id from run_attributes where kind = 'launch' and key = 'ended_by' and value = 'user'
            ) then {
                'finding': 'stopped_early', 'severity': 'warning',
                'detail': case when r.total_steps < r.step_budget
                    then format('stopped at {:,} of {:,} steps', r.total_steps, r.step_budget)
                    else 'stopped before the end of its budget' end
            } end
        ], recursive := true)
    from runs r
    left join shapes s on s.run_id = r.run_id
    left join jumps j on j.run_id = r.run_id

    union all

    select
        run_id, 'nan', ['info', 'warning', 'error'][min(gravity)],
        format('{} in {}{} ({} point{})',
            ['NaN, probably for "not measured",', 'NaN or infinity', 'ended on NaN or infinity'][min(gravity)],
            array_to_string(min(series, 3), ', '),
            case when count(*) > 3 then format(' and {} more', count(*) - 3) else '' end,
            sum(point_count), case when sum(point_count) = 1 then '' else 's' end)
    from (
        select run_id, series, max(point_count) as point_count,
            max(case when diverged then 3 when has_infinity then 2 else 1 end) as gravity
        from internal.nan_series_of('runs')
        group by run_id, series
        qualify gravity = max(gravity) over (partition by run_id)
    )
    group by run_id

    union all

    select
        run_id, 'falling_elo', 'warning',
        format('ELO fell from {:,.0f} to {:,.0f}', arg_min(value, step), arg_max(value, step))
    from metrics
    where tag = 'Self-play/ELO' and not superseded and isfinite(value)
    group by run_id
    having arg_max(value, step) < arg_min(value, step) - 100

    union all

    select
        run_id, 'restarted', 'info',
        concat_ws(
            '; ',
            case when max(launch) > 1 then format('launched {} times', max(launch)) else 'launched again' end,
            'superseded rows are from launch '
                || string_agg(launch::varchar, ', ' order by launch) filter (superseded)
        )
    from (select distinct run_id, launch, superseded from launched where launch > 1 or superseded)
    group by run_id

    union all

    select run_id, 'stale_status', 'warning', min(message) from problems where code = 'stale_status' group by run_id

    union all

    select
        run_id, 'best_checkpoint_missing', 'warning',
        concat('the best checkpoint', ' (step ' || step || ')', ' has no file', ': ' || path)
    from best_checkpoints
    where not file_exists and score is not null
)

select f.run_id, r.name, r.environment, r.algorithm, f.finding, f.detail, f.severity
from findings f
join runs r on r.run_id = f.run_id
where f.finding is not null and r.duplicate_of is null and r.part_of is null;
