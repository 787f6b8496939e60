-- Question: which points make each run's curves, with those of the other pieces of its training?
-- Grain: one finite reward point. A point of a piece comes twice: under the piece, and under the whole.
-- Caveat: a filter on run_id is applied after all points are read, and one on logged_by before.
create or replace view internal.reward_points as
with pieces as materialized (
    select * from internal.pieces
),

uses as (
    select * from pieces
    union all by name
    select piece_id, piece_id as run_id from pieces where piece_id <> run_id
)

select p.* replace (
    coalesce(u.run_id, p.run_id) as run_id,
    p.elapsed_seconds + coalesce(u.seconds_before, 0) as elapsed_seconds,
    p.episode + case when p.reward_kind = 'episode' and p.phase = 'train' then coalesce(u.episodes_before, 0) else 0 end
        as episode
), p.run_id as logged_by
from internal.own_points p
left join uses u on u.piece_id = p.run_id
where case
    when u.is_stretch is null then true
    when u.is_stretch and p.step_unit = u.step_size_unit then coalesce(p.step < u.continued_at, true)
    when u.is_stretch then coalesce(coalesce(p.env_step, p.step) < u.continued_at, true)
    else u.gives_evaluations and p.reward_kind = 'evaluation'
end;
