-- Question: what is each group of runs called, so that the name means the same in every environment?
-- Grain: one group of run_groups, in the whole warehouse. A method is unique within an environment.
-- Caveat: only a setting that varies within some environment sets methods apart. So an algorithm that was tuned for
--   each environment stays one method.
create or replace macro internal.methods(group_by) as table
with described as (
    select
        member.environment as environment, member.algorithm as algorithm, group_name,
        min(group_label) as user_name, min(member.framework) as trainer, min(member.run_id) as sample_run,
        user_name is null and (group_by = 'variant' or group_by = 'config') as needs_name,
        needs_name and bool_and(member.pooled_by = 'settings' or group_by = 'config' and member.config_id is not null)
            as by_settings,
        min(member.experiment_name) filter (member.pooled_by = 'name' and member.experiment_name <> '') as experiment
    from (select group_by as wanted) arguments, internal.run_groups(group_by, null)
    group by member.environment, member.algorithm, group_name
),

placed as materialized (
    select
        *,
        dense_rank() over (order by algorithm, trainer) as family,
        count(case when needs_name then 1 end) over (partition by environment, algorithm) as rival_count,
        count(case when needs_name then 1 end) over (partition by environment, algorithm, trainer) as sibling_count,
        count(case when by_settings then 1 end) over (partition by environment, algorithm, trainer) as local_size,
        internal.without_environment(coalesce(experiment, group_name), environment) as long_name
    from described
),

all_settings as materialized (
    select
        g.family, g.environment, g.local_size, g.sample_run, c.key, c.parameter, c.incidental,
        internal.without_environment(internal.setting_text(c.value, c.value_number), g.environment) as shown,
        shown = '' and c.value <> '' as names_environment
    from main.configs c
    join (select * from placed where by_settings qualify max(local_size) over (partition by family) > 1) g
        on g.sample_run = c.run_id
),

varying_keys as (
    select distinct family, key
    from all_settings
    anti join (select family, key from all_settings where names_environment) using (family, key)
    group by family, environment, key
    having not bool_and(incidental) and (min(shown) <> max(shown) or count(*) < min(local_size))
),

varied as materialized (
    select * from all_settings semi join varying_keys using (family, key)
),

-- Groups of one family that agree in all these settings are one kind, in whichever environment.
signed as materialized (
    select
        g.*,
        case when g.by_settings then min(g.sample_run) over (partition by g.family, g.by_settings, s.signature) end as kind,
        -- Of a path, only as much is kept as tells it from the others that end alike.
        string_split(g.long_name, '/') as folders,
        string_split(min(g.long_name) over namesakes, '/') as first_path,
        string_split(max(g.long_name) over namesakes, '/') as last_path,
        coalesce(list_filter(range(1, len(folders)), lambda place: first_path[place] <> last_path[place])[1], len(folders))
            as first_kept
    from placed g
    left join (
        select sample_run, bit_xor(md5_number_lower(key || '=' || shown)) as signature from varied group by sample_run
    ) s on s.sample_run = g.sample_run
    window namesakes as (partition by g.algorithm, regexp_extract(g.long_name, '[^/]*$'))
),

method_kinds as materialized (
    select family, count(*) over (partition by family) as family_size, sample_run, true as has_settings
    from signed
    where kind = sample_run
),

method_settings as (
    select v.*, k.family_size from varied v join method_kinds k using (sample_run)
),

parts as (
    select
        g.*,
        max(g.sibling_count) over (partition by g.family) > 1 or g.algorithm is null as has_siblings,
        case when bool_or(g.rival_count > g.sibling_count) over (partition by g.algorithm) then g.trainer end
            as shown_trainer,
        case
            when g.by_settings then p.phrase
            when has_siblings then nullif(array_to_string(
                -- A folder that repeats the one above it says nothing more.
                list_filter(g.folders, lambda folder, place: place = g.first_kept
                    or place > g.first_kept and folder <> g.folders[place - 1]), '/'
            ), '')
        end as difference,
        count(distinct coalesce(g.algorithm, '')) over (partition by g.user_name) > 1 as shares_label
    from signed g
    left join internal.telling_phrases('method_kinds', 'method_settings') p on p.sample_run = g.kind
),

drafts as (
    select
        environment, algorithm, group_name,
        coalesce(nullif(case
            when group_by = 'run' then group_name
            when group_by = 'algorithm' then algorithm
            when user_name is not null then concat_ws(' ', case when shares_label then algorithm end, user_name)
            when not needs_name then concat_ws(' ', algorithm, group_name)
            when not by_settings and shown_trainer is null and contains(lower(difference), lower(algorithm)) then difference
            else concat_ws(' ', algorithm, shown_trainer, difference)
        end, ''), 'Unknown algorithm') as draft,
        case when by_settings and difference is not null then kind end as identity,
        row_number() over (partition by environment, draft, identity order by algorithm, group_name) as repeat
    from parts
)

select
    environment, algorithm, group_name,
    case
        when count(distinct (identity, repeat)) over (partition by draft) = 1 then draft
        else draft || ' #' || dense_rank() over (partition by draft order by identity, repeat)
    end as method
from drafts;
