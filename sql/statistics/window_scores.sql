-- Question: what did each run score over the last tenth of a budget?
-- Grain: one row of the table that `budgets` names (run_id, budget), if the run reached nine tenths of it. `points`
--   names a table of run_id, x and reward.
-- Caveat: a sparse curve may pass over that tenth. It is then read off the straight line between its points on either
--   side, as reward_vs does, and is marked as interpolated.
create or replace macro internal.window_scores(points, budgets) as table
with placed_points as (
    select
        b.run_id, b.budget, p.x, p.reward,
        case
            when p.x > b.budget then 'after'
            when p.x * 10.0::double > b.budget * 9 or b.budget <= 0 then 'within'
            else 'before'
        end as side
    from query_table(points) p
    join query_table(budgets) b on b.run_id = p.run_id
    where p.x is not null
),

sides as (
    select
        run_id, budget,
        avg(reward) filter (side = 'within') as mean_within,
        max((x, reward)) filter (side = 'before') as last_before,
        min((x, reward)) filter (side = 'after') as first_after
    from placed_points
    group by run_id, budget
),

ends as (
    select
        run_id, budget, mean_within,
        last_before[1] as x0, last_before[2] as y0, first_after[1] as x1, first_after[2] as y1
    from sides
)

select
    run_id, budget,
    case
        when mean_within is not null then mean_within
        when x0 * 10.0::double >= budget * 9 then y0
        else y0 + (y1 - y0) * (0.95::double * budget - x0) / (x1 - x0)
    end as score,
    mean_within is null and x0 * 10.0::double < budget * 9 as interpolated
from ends
where score is not null;
