-- Question: which points make each run's curves, with those of the other pieces of its training?
-- Grain: one finite reward point. A point of a piece comes twice: under the piece, and under the whole.
create or replace view internal.reward_points as
select p.*
from internal.own_points p
anti join (select part_of from main.runs where continued_at is not null) continued on continued.part_of = p.run_id

union all

select p.* replace (
    s.run_id as run_id,
    p.elapsed_seconds + s.seconds_before as elapsed_seconds,
    p.episode + case when p.reward_kind = 'episode' and p.phase = 'train' then s.episodes_before else 0 end as episode
)
from internal.own_points p
join internal.pieces s on s.piece_id = p.run_id
where case
    when s.is_stretch then coalesce(coalesce(p.env_step, p.step) < s.continued_at, true)
    else s.gives_evaluations and p.reward_kind = 'evaluation'
end;
