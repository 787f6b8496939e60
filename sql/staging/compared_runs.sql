-- Question: which runs do cross-run views use, and which of them are repeats of each other?
-- Grain: one training run that is no duplicate, no piece of another, and not overwritten.
create or replace view internal.compared_runs as
with attributes as (
    select
        run_id,
        max(value) filter (kind = 'label' and key = 'variant') as given_name,
        bool_or(kind = 'launch' and key = 'warm_start' and value is distinct from 'false') as warm_start,
        bool_or(kind = 'self_play') as self_play,
        bool_or(kind = 'curriculum') as curriculum
    from main.run_attributes
    where kind in ('label', 'launch', 'self_play', 'curriculum')
    group by run_id
)

select
    r.run_id, r.name, r.path, r.framework, r.environment, r.algorithm, r.config_id, r.seed, r.episode_cap,
    r.reward_tag, r.started_at, a.given_name,
    coalesce('label ' || a.given_name, 'config ' || r.config_id, 'run ' || r.run_id) as variant_key,
    coalesce(a.warm_start, false) or r.parent_run_id is not null as warm_start,
    coalesce(a.self_play, false) as self_play,
    coalesce(a.curriculum, false) as curriculum
from main.runs r
left join attributes a on a.run_id = r.run_id
where internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of) is null;
