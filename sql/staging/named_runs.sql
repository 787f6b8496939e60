-- Question: what is each compared run's variant called?
-- Grain: one compared run. A name is unique within its environment and algorithm.
-- Caveat: names depend on the other runs, so they can change when runs are added.
create or replace view internal.named_runs as
with members as materialized (
    select * from internal.judged_runs
),

-- Settings are compared within a family: trainers spell their keys too differently to compare across them.
kinds as (
    select
        environment, algorithm, variant_key,
        min(framework) as trainer, min(given_name) as user_name,
        min(experiment_name) filter (pooled_by = 'name' and experiment_name <> '') as experiment,
        case when count(*) > 1 and min(experiment_name) = max(experiment_name) then nullif(min(experiment_name), '') end
            as seedless_path,
        min(pooled_by) as evidence, bool_or(warm_start) as warm_start,
        min(config_id) filter (pooled_by in ('settings', 'label')) as config, config is not null as has_settings,
        min(run_id) as sample_run, min(path) as run_path,
        case
            when min(name) = max(name) then min(name)
            else regexp_replace(min(name), '(.+?)([-_ ](s|seed)?[-_]?)?\d+$', '\1')  -- less its seed
        end as run_name,
        coalesce(nullif(regexp_extract(experiment, '[^/]*$'), ''), run_name) as short_name,
        dense_rank() over (order by environment, algorithm, trainer) as family,
        count(config) over (partition by environment, algorithm, trainer) as family_size,
        count(*) filter (evidence in ('name', 'none')) over (partition by environment, algorithm, trainer) > 0
            and min(regexp_replace(name, '\d+$', '')) = max(regexp_replace(name, '\d+$', '')) as goes_by_name,
        count(distinct trainer) over (partition by environment, algorithm) as trainer_count
    from members
    group by environment, algorithm, variant_key
),

settings as (
    select
        k.family, k.family_size, k.sample_run, c.key, c.parameter,
        case
            -- A resume saves the settings again, without what the first launch started from.
            when k.warm_start and c.value is null and regexp_matches(c.key, '(initialize_from|init_path)$') then '…'
            else internal.setting_text(c.value, c.value_number)
        end as shown
    from main.configs c
    join kinds k on k.sample_run = c.run_id and k.config is not null and k.family_size > 1
    qualify not bool_and(c.incidental) over (partition by k.family, c.key)  -- a default counts beside another value
),

drafts as (
    select
        k.environment, k.algorithm, k.variant_key, k.user_name,
        case
            when k.user_name is not null then k.user_name
            when p.phrase is not null then case when k.trainer_count > 1 then k.trainer || ' ' else '' end || p.phrase
            when k.config is not null and k.family_size = 1 and not k.goes_by_name
                and k.trainer not in ('csv', 'npy', 'tensorboard-csv') then k.trainer  -- a file format is no name
            when k.experiment is not null and count(k.experiment) over short_namesakes = 1 then k.short_name
            when count(*) filter (k.evidence in ('name', 'none') or k.goes_by_name) over short_namesakes = 1
                then k.short_name
            when k.experiment is not null then k.experiment
            when k.run_path = '.' then k.run_name
            else coalesce(k.seedless_path, k.run_path, k.run_name)
        end as draft
    from kinds k
    left join internal.telling_phrases('kinds', 'settings') p on p.sample_run = k.sample_run
    window short_namesakes as (partition by k.environment, k.algorithm order by k.short_name range current row)
),

labels as (
    select
        environment, algorithm, variant_key,
        case
            when user_name is not null or count(*) over (namesakes range current row) = 1 then draft
            else draft || ' #' || (row_number() over numbered - rank() over namesakes + 1)
        end as variant
    from drafts
    window
        namesakes as (partition by environment, algorithm order by draft),
        numbered as (partition by environment, algorithm order by draft, user_name nulls last, variant_key)
)

-- Every member has a label. With an inner join DuckDB would expect far more rows, and prepare each window for them.
select m.*, l.variant
from members m
left join labels l
    on l.variant_key = m.variant_key
    and l.environment is not distinct from m.environment
    and l.algorithm is not distinct from m.algorithm;
