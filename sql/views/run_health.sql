-- Question: which runs need a second look?
-- Grain: one finding about a run. A healthy run has no row.
-- Caveat: collapse is a rule of thumb: the last tenth of the run lost over half of the gain up to its best tenth, and
--   more than noise explains.
create or replace view run_health as
with tenths as (
    select *, arg_max(tenth, (mean_reward, -tenth)) over (partition by run_id) as peak_tenth from internal.curve_tenths
),

shapes as (
    select
        run_id,
        any_value(phase) as phase,
        any_value(reward_kind) as reward_kind,
        sum(point_count) as points,
        min(lowest_reward) as lowest,
        max(highest_reward) as highest,
        max(last_env_step) as last_env_step,
        max(mean_reward) as peak,
        max(mean_reward) filter (tenth = 10) as ending,
        least(arg_min(first_reward, tenth), min(mean_reward) filter (tenth <= peak_tenth)) as start,
        -- The standard deviation within tenths, and the standard error of the fall from the peak.
        sqrt(greatest(0, sum(square_sum - point_count * mean_reward * mean_reward))
            / greatest(1, sum(point_count - 1))) as noise,
        noise * sqrt(sum(1 / point_count) filter (tenth in (peak_tenth, 10))) as fall_error
    from tenths
    group by run_id
),

logged as not materialized (
    select run_id, tag as series, value, launch, superseded from metrics
    union all
    select run_id, 'episode reward', reward, launch, superseded from episodes
    union all
    select run_id, 'evaluation reward', reward, launch, superseded from evaluations
    union all
    select run_id, 'checkpoint reward', reward, null, superseded from checkpoints
),

findings as (
    select
        r.run_id,
        unnest([
            case when s.run_id is null then {'finding': 'no_reward', 'detail': 'no finite reward was logged'} end,
            case when s.points >= 5 and s.lowest = s.highest and r.mode = 'train' then {
                'finding': 'constant_reward', 'detail': format('all {} rewards are {:g}', s.points, s.lowest)
            } end,
            case when r.mode = 'train' and s.points >= 10 and s.peak > s.start
                and s.peak - s.ending > greatest((s.peak - s.start) / 2, s.noise, 4 * s.fall_error) then {
                'finding': 'collapse',
                'detail': format('reward rose from {:.4g} to {:.4g}, then fell to {:.4g}', s.start, s.peak, s.ending)
            } end,
            case when s.phase = 'train' and s.last_env_step is null then {
                'finding': 'no_step_counts',
                'detail': 'its rewards have no environment steps, so it is left out of reward_vs_steps'
            } end,
            case when r.status = 'stopped' then {
                'finding': 'stopped_early',
                'detail': case when r.total_steps < r.step_budget
                    then format('stopped at {:,} of {:,} steps', r.total_steps, r.step_budget)
                    else 'stopped before the end of its budget' end
            } end
        ], recursive := true)
    from runs r
    left join shapes s on s.run_id = r.run_id

    union all

    select
        run_id, 'nan',
        format('NaN or infinity in {}{} ({} point{})', array_to_string(min(series, 3), ', '),
            case when count(*) > 3 then format(' and {} more', count(*) - 3) else '' end,
            sum(points), case when sum(points) = 1 then '' else 's' end)
    from (
        select run_id, series, count(*) as points from logged where not isfinite(value) and not superseded group by all
    )
    group by run_id

    union all

    select
        run_id, 'restarted',
        concat_ws(
            '; ',
            case when max(launch) > 1 then format('launched {} times', max(launch)) else 'launched again' end,
            'superseded rows are from launch '
                || string_agg(launch::varchar, ', ' order by launch) filter (superseded)
        )
    from (select distinct run_id, launch, superseded from logged where launch > 1 or superseded)
    group by run_id

    union all

    select run_id, 'stale_status', min(message) from problems where code = 'stale_status' group by run_id

    union all

    select
        run_id, 'best_checkpoint_missing',
        concat('the best checkpoint', ' (step ' || step || ')', ' has no file', ': ' || path)
    from best_checkpoints
    where not file_exists
)

select f.run_id, r.name, r.environment, r.algorithm, f.finding, f.detail
from findings f
join runs r on r.run_id = f.run_id
where f.finding is not null;
