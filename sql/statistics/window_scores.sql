-- Question: what did each run score over the last tenth of a budget?
-- Grain: one row of the table that `budgets` names (run_id, budget), if the run reached nine tenths of it.
-- Caveat: a sparse curve may pass over that tenth. It is then read off the straight line between its points on either
--   side, as reward_vs does, and is marked as interpolated.
create or replace macro internal.window_scores(wanted_phase, metric, budgets) as table
with windows as materialized (
    select distinct run_id, budget from query_table(budgets) where budget is not null
),

means as materialized (
    select w.run_id, w.budget, avg(p.reward) as score
    from internal.scored_points(wanted_phase, metric) p
    join internal.held('windows') w on w.run_id = p.run_id
    where p.x <= w.budget and (p.x * 10.0::double > w.budget * 9 or w.budget <= 0)
    group by w.run_id, w.budget
),

empty_windows as (
    select * from windows anti join means using (run_id, budget)
),

-- The points are read again, and not kept: they may not fit in memory.
neighbours as (
    select
        w.run_id, w.budget,
        max((p.x, p.reward)) filter (p.x <= w.budget) as last_before,
        min((p.x, p.reward)) filter (p.x > w.budget) as first_after
    from internal.scored_points(wanted_phase, metric) p
    join internal.held('empty_windows') w on w.run_id = p.run_id
    group by w.run_id, w.budget
),

read_off as (
    select
        run_id, budget, x0 * 10.0::double < budget * 9 as interpolated,
        case when interpolated then y0 + (y1 - y0) * (0.95::double * budget - x0) / (x1 - x0) else y0 end as score
    from (select *, last_before[1] as x0, last_before[2] as y0, first_after[1] as x1, first_after[2] as y1 from neighbours)
)

select run_id, budget, score, false as interpolated from means
union all
select run_id, budget, score, interpolated from read_off where score is not null;
