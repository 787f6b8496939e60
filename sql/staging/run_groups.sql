-- Question: which group does each run fall in: by variant, algorithm, run or config, or by a label or setting?
-- Grain: one compared run among run_ids (NULL for all). A label comes before a key, and a key before a shared name.
--   group_label is the label's value, if that made the group. Names do not depend on run_ids.
create or replace macro internal.run_groups(group_by, run_ids) as table
with matches as (
    select a.run_id, 1 as priority, coalesce(a.value, 'null') as shown
    from main.run_attributes a
    where not internal.is_built_in_grouping(group_by) and a.kind = 'label' and a.key = group_by
    union all
    select
        c.run_id, case when c.key = group_by then 2 else 3 end,
        internal.setting_text(c.value, c.value_number)
    from main.configs c
    where not internal.is_built_in_grouping(group_by) and group_by in (c.key, c.parameter)
),

found as (
    select run_id, string_agg(distinct shown, '/' order by shown) as shown, min(priority) = 1 as is_label
    from (select * from matches qualify priority = min(priority) over (partition by run_id))
    group by run_id
),

own_names as (
    select
        run_id,
        case
            when count(*) over (partition by environment, name) = 1 then coalesce(name, run_id)
            when count(*) over (partition by environment, path) = 1 and path <> '.' then path
            else concat(name, ' ', run_id[:8])
        end as own_name
    from main.runs
    where group_by = 'run' and internal.exclusion(mode, duplicate_of, source_state, part_of) is null
)

select
    n as member,
    case group_by
        when 'variant' then n.variant
        when 'algorithm' then 'all'
        when 'run' then o.own_name
        when 'config' then coalesce('config ' || n.config_id, n.variant)
        else group_by || coalesce('=' || f.shown, ' unset')
    end as group_name,
    case when group_by = 'variant' then n.given_name when f.is_label then f.shown end as group_label
from (select group_by as wanted) arguments, internal.named_runs n
left join found f on f.run_id = n.run_id
left join own_names o on o.run_id = n.run_id
where run_ids is null or list_contains(run_ids::varchar[], n.run_id);
