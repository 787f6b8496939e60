-- Question: which points of a tag belong to each run, with those of the other pieces of its training?
-- Grain: one finite point that no other launch replaces. Another log adds its points only if the whole lacks the tag.
--   every_tag gives all tags, and logged_by reads only the points that these runs logged.
create or replace macro internal.metric_points(metric, every_tag := false, logged_by := null) as table
with own as materialized (
    select
        m.run_id, m.tag, m.step, m.step_unit, m.value,
        internal.env_step_of(m.step, m.step_unit, r) as env_step,
        r.step_size_estimated and m.step_unit is not distinct from r.step_size_unit as env_step_estimated,
        internal.training_seconds(m.logged_at, r.started_at, r.pauses) as elapsed_seconds
    from main.metrics m
    join internal.run_clocks r on r.run_id = m.run_id
    where (every_tag or m.tag = metric) and not m.superseded and isfinite(m.value)
        and (logged_by is null or list_position(logged_by::varchar[], m.run_id) is not null)
)

select * from own anti join (select piece_id from internal.pieces where piece_id = run_id) on piece_id = own.run_id

union all

select own.* replace (s.run_id as run_id, own.elapsed_seconds + s.seconds_before as elapsed_seconds)
from own
join internal.pieces s on s.piece_id = own.run_id
where case
    when s.is_stretch then coalesce(own.step < s.continued_at, true)
    else not exists (from own whole where whole.run_id = s.run_id and whole.tag = own.tag)
end;
