-- Question: which runs are in no curve of reward_vs with these arguments, and why?
-- Grain: one such run. is_excluded says that nobody expects it there, as with a test or a duplicate.
create or replace macro internal.runs_without_a_curve(axis, phase, metric, budget) as table
with reasons as (
    select
        r.run_id,
        internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of) as excluded,
        case
            when excluded = 'duplicate_of' then 'duplicate'  -- one reason for all of them
            when excluded = 'part_of' then 'part'
            when excluded is not null then excluded
            when s.run_id is null and metric is not null then 'no_metric'
            when s.run_id is null and r.run_id in (from internal.rewardless_runs) then 'rewardless'
            when s.run_id is null then 'no_' || phase || '_reward'
            when s.first_x is null then 'no_' || axis
            when s.first_x > internal.fixed_budget(budget) then 'past_budget'
        end as code
    from internal.axis_extents(axis, phase, metric, null) s
    right join main.runs r on r.run_id = s.run_id
)

select
    run_id, code, internal.left_out_text(code, subject := metric) as reason,
    excluded is not null or code = 'rewardless' as is_excluded
from reasons
where code is not null;
