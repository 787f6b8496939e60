-- Question: which group does each run fall in, by variant, by algorithm, or by a label or setting?
-- Grain: one compared run among run_ids (NULL for all). A label comes before a key, and a key before a shared name.
create or replace macro internal.run_groups(group_by, run_ids) as table
with matches as (
    select a.run_id, 1 as priority, coalesce(a.value, 'null') as shown
    from main.run_attributes a
    where group_by not in ('variant', 'algorithm') and a.kind = 'label' and a.key = group_by
    union all
    select
        c.run_id, case when c.key = group_by then 2 else 3 end,
        internal.setting_text(c.value, c.value_number)
    from main.configs c
    where group_by not in ('variant', 'algorithm') and group_by in (c.key, c.parameter)
),

found as (
    select run_id, string_agg(distinct shown, '/' order by shown) as shown
    from (select * from matches qualify priority = min(priority) over (partition by run_id))
    group by run_id
)

select
    n as member,
    case group_by
        when 'variant' then n.variant
        when 'algorithm' then 'all'
        else group_by || coalesce('=' || f.shown, ' unset')
    end as group_name
from (select group_by as wanted) arguments, internal.named_runs n
left join found f on f.run_id = n.run_id
where run_ids is null or list_contains(run_ids::varchar[], n.run_id);
