-- Question: which tags reach each run? A run has its own, and those of the copies and pieces that it stands for.
-- Grain: one tag and one run that it reaches. Of a run's tags with one key, its own applies, or else the latest.
create or replace view internal.reaching_tags as
with reached as (
    select
        t.run_id as tagged_run_id, t.key, t.value, t.tagged_at,
        unnest(list_distinct([r.run_id, r.duplicate_of, r.part_of, original.part_of])) as run_id
    from internal.run_tags t
    join main.runs r on r.run_id = t.run_id
    left join main.runs original on original.run_id = r.duplicate_of
)

select
    run_id, key, value, tagged_at, tagged_run_id,
    row_number() over (partition by run_id, key order by run_id <> tagged_run_id, tagged_at desc, tagged_run_id) = 1
        as applies
from reached;
