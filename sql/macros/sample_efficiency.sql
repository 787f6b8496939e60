-- Question: how does each method's IQM over environments grow with the steps that it has had?
-- Grain: one method at one step. A run's score there is the one that it would get with that step as its budget.
-- Caveat: a method has a row only where all its runs have a score, so that no step is judged on the survivors. By
--   default there are ten steps, up to the budget or as far as any method reaches. Each environment has one scale for
--   all steps: its reference scores, else its worst and best score at any of them.
create or replace macro sample_efficiency(
    phase := 'train', metric := null, budget := null, group_by := 'algorithm', run_ids := null, steps := null
) as table
with all_runs as materialized (
    select *
    from internal.method_runs(phase, metric, case when budget::varchar <> 'common' then budget end, group_by, run_ids)
),

lengths as materialized (
    select l.*
    from internal.scored_ends(phase, metric) l
    semi join all_runs r on r.member.run_id = l.run_id and r.counts and r.member.environment is not null
),

one_unit as (
    select unit from lengths group by unit order by unit = 'env_step' desc, count(*) desc, unit limit 1
),

counted as materialized (
    select r.member.run_id as run_id, r.member.environment as environment, r.method, l.unit, l.last_x
    from all_runs r
    join lengths l on l.run_id = r.member.run_id
    semi join one_unit using (unit)
),

horizon as (
    select coalesce(
        internal.fixed_budget(budget), case when budget is null then max(reach) else min(reach) end
    )::double as last_step
    from (select min(last_x) as reach from counted group by method)
),

grid as materialized (
    select distinct unnest(coalesce(
        steps::double[], list_transform(range(1, 11), lambda tenth: round(last_step * tenth / 10))
    )) as step
    from horizon
),

step_budgets as (
    select c.run_id, g.step as budget from counted c, grid g
),

whole as (
    select c.*, g.step, w.score, w.interpolated
    from counted c
    cross join grid g
    left join internal.window_scores(phase, metric, 'step_budgets') w on w.run_id = c.run_id and w.budget = g.step
    qualify count(w.score) over (partition by c.method, g.step) = count(*) over (partition by c.method, g.step)
),

-- The steps are evened out, so the caveats on unequal lengths fall away.
counted_runs as (
    select * replace (true as is_cut, null::bigint as total_steps, null::bigint as last_update) from all_runs
),

codes as (
    select environment, method, list_transform(caveats, lambda raised: raised['code']) as caveat_codes
    from internal.standings('counted_runs', run_ids, pooled := true)
),

step_cells as (
    select
        w.environment, w.method, null::varchar as algorithm, w.step, any_value(w.unit) as unit,
        count(*) as run_count, list_sort(list(w.score)) as scores,
        any_value(c.caveat_codes) || [
            internal.caveat_when(bool_or(w.interpolated), 'interpolated')['code'],
            internal.caveat_when(
                max(w.step) over (partition by w.method) < (select max(step) from grid), 'shortest_run'
            )['code']
        ] as caveat_codes
    from whole w
    join codes c on c.environment = w.environment and c.method = w.method
    group by w.environment, w.method, w.step
),

scaled as materialized (
    select
        s.* replace (s.run_count > 500 or sum(s.run_count) over (partition by s.step) > 20000 as too_large),
        dense_rank() over (order by s.method, s.step) as series,
        r.low is null as by_default,
        coalesce(r.low, min(s.scores[1]) over (partition by s.environment)) as zero,
        coalesce(r.high, max(s.scores[-1]) over (partition by s.environment)) as one,
        case when one <> zero then list_transform(s.scores, lambda score: (score - zero) / (one - zero)) end as normal
    from internal.strata('step_cells') s
    left join main.reference_scores r on r.environment = s.environment and isfinite(r.high - r.low) and metric is null
),

measured as (
    select a.*, s.step, s.unit
    from internal.aggregates('scaled') a
    join (select distinct series, step, unit from scaled) s on s.series = a.series
    where a.statistic = 'iqm'
)

select
    m.method, case when e.unit = 'env_step' then e.step::bigint end as env_step, e.value as iqm, e.ci_low, e.ci_high,
    e.step::bigint as step, e.unit, e.run_count, e.environment_count,
    case when e.method is null then internal.caveat_text('no_step', null::varchar[]) else e.caveat end as caveat
from (select group_by as wanted) arguments, (select distinct method from all_runs where member.environment is not null) m
left join measured e on e.method = m.method
order by m.method, e.step;
