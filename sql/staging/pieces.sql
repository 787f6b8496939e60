-- Question: what does each piece of a training add to the run that stands for the whole?
-- Grain: one run that is part of another, or the last stretch of a continued training. A stretch adds its points below
--   continued_at. Of the other logs, one adds its evaluations, if no stretch has any.
create or replace view internal.pieces as
with members as (
    select
        coalesce(part_of, run_id) as run_id, runs.run_id as piece_id, continued_at, duration_seconds, step_size_unit,
        part_of is null or continued_at is not null as is_stretch
    from main.runs
    where part_of is not null or runs.run_id in (select part_of from main.runs where continued_at is not null)
),

episode_counts as (
    select m.piece_id, count(*) as episode_count
    from main.episodes e
    join members m on m.piece_id = e.run_id and m.continued_at is not null
    where e.phase = 'train' and not e.superseded and coalesce(e.env_step < m.continued_at, true)
    group by m.piece_id
),

rounds as (
    select run_id, count(*) as round_count from main.evaluations where not superseded group by run_id
)

select
    m.run_id, m.piece_id, m.continued_at, m.is_stretch, m.step_size_unit,
    case when m.is_stretch then coalesce(sum(m.duration_seconds) over earlier, 0) else 0 end as seconds_before,
    coalesce(sum(e.episode_count) over earlier, 0)::bigint as episodes_before,
    whole.run_id is null and row_number() over (
        partition by m.run_id order by v.round_count is null, m.is_stretch desc, v.round_count desc, m.piece_id
    ) = 1 as gives_evaluations
from members m
left join episode_counts e on e.piece_id = m.piece_id
left join rounds v on v.run_id = m.piece_id
left join rounds whole on whole.run_id = m.run_id
window earlier as (
    partition by m.run_id, m.is_stretch order by m.continued_at nulls last rows between unbounded preceding and 1 preceding
);
