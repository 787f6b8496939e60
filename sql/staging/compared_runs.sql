-- Question: which runs do cross-run views use, and which of them are repeats of each other?
-- Grain: one training run that is no duplicate, no piece of another, and not overwritten. Repeats have the same
--   environment, algorithm and variant_key. pooled_by says on what evidence: label, settings, name, or none.
-- Caveat: in ML-Agents equal settings are not enough, since scenes and reward code change in Unity, unseen.
create or replace view internal.compared_runs as
with attributes as (
    select
        run_id,
        max(value) filter (kind = 'label' and key = 'variant') as given_name,
        max(value) filter (kind = 'name' and key = 'experiment') as experiment,
        bool_or(kind = 'name' and key = 'seed_in_name' and value = 'true') as seed_in_name,
        bool_or(kind = 'launch' and key = 'warm_start' and value is distinct from 'false') as warm_start,
        bool_or(kind = 'launch' and key = 'resumed_at') as resumed,
        bool_or(kind = 'self_play') as self_play,
        max(try_cast(value as double)) filter (kind = 'self_play' and key = 'elo') as elo,
        bool_or(kind = 'curriculum') as curriculum
    from main.run_attributes
    where kind in ('label', 'name', 'launch', 'self_play', 'curriculum')
    group by run_id
),

described as (
    select
        r.run_id, r.name, r.path, r.framework, r.environment, r.algorithm, r.config_id, r.seed, r.episode_cap,
        r.reward_tag, r.started_at, r.status, r.total_steps, r.parent_run_id, a.given_name,
        internal.action_kind(r.algorithm, r.inferred) as action_kind,
        coalesce(a.warm_start, false) or r.parent_run_id is not null
            or coalesce(a.resumed, false)
            and r.run_id not in (select part_of from main.runs where part_of is not null) as warm_start,
        coalesce(a.self_play, false) and switched_off.run_id is null as self_play,
        case when switched_off.run_id is null then a.elo end as elo,
        coalesce(a.curriculum, false) as curriculum,
        r.framework is not distinct from 'ml-agents' as is_unity,
        -- Read here too, since runs stored in format 1 have no attributes of their names.
        case when is_unity then regexp_replace(r.name, '(?i)([-_ .]?seed[-_ =]?\d+|(^|[-_ .])s\d+)($|[-_ .])', '\3') end
            as unseeded,
        coalesce(unseeded <> r.name or a.seed_in_name, false) as names_seed,
        case
            when is_unity and (unseeded <> r.name or not names_seed) then trim(unseeded, '-_ .')
            else a.experiment
        end as experiment_name,
        -- With no settings, equal names are not enough in two sources. But a shell pattern makes a source of each
        -- seed's folder, and those count as one.
        case when r.config_id is null and not is_unity then regexp_replace(
            case when r.path = '.' then regexp_replace(r.source, '[^/]*$', '') else r.source end,
            '(?i)(seed[-_ =]?|[-_ ]s)\d+[^/]*', '', 'g'
        ) end as place
    from main.runs r
    left join attributes a on a.run_id = r.run_id
    -- A run that was resumed without self-play still has its old ELO.
    left join (select distinct run_id from main.configs where key = 'self_play' and value is null) switched_off
        on switched_off.run_id = r.run_id
    where internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of) is null
),

matched as (
    select
        *,
        count(distinct seed) over alike = count(*) over alike as seeds_differ,
        case
            when given_name is not null then 'label'
            when is_unity and bool_or(names_seed) over namesakes then 'name'
            when is_unity and (config_id is null or bool_or(names_seed) over alike or not seeds_differ) then 'none'
            when is_unity then 'settings'
            -- A run with no seed beside seeded ones of its name is a pilot.
            when config_id is null and (experiment_name is null or seed is null and count(seed) over namesakes > 0)
                then 'none'
            when config_id is null then 'name'
            -- The same seed under two names: the settings miss what sets the experiments apart.
            when count(distinct seed) over alike < count(seed) over alike and experiment_name is not null
                and min(experiment_name) over alike <> max(experiment_name) over alike then 'name'
            else 'settings'
        end as evidence,
        case evidence
            when 'label' then 'label ' || given_name
            when 'settings' then 'config ' || config_id
            when 'name' then concat('name ', config_id, ' ', experiment_name, ' ' || place)
        end as shared_key
    from described
    window
        alike as (partition by environment, algorithm, config_id, given_name),
        namesakes as (alike order by experiment_name range current row)
)

select
    m.* exclude (parent_run_id, is_unity, unseeded, names_seed, place, seeds_differ, evidence, shared_key),
    case
        when m.evidence <> 'label' and parent.run_id is not null then 'none'
        when m.evidence <> 'label' and m.is_unity
            and count(*) over (
                partition by m.environment, m.algorithm order by m.shared_key, parent.run_id is null range current row
            ) = 1
            then 'none'
        else m.evidence
    end as pooled_by,
    case when pooled_by = 'none' then 'run ' || m.run_id else m.shared_key end as variant_key
from matched m
left join matched parent
    on parent.run_id = m.parent_run_id and parent.shared_key = m.shared_key
    and parent.environment is not distinct from m.environment;
