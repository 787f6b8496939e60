-- Question: does group_by name one of runlake's own ways to group, and no label or setting?
-- Grain: one boolean.
create or replace macro internal.is_built_in_grouping(group_by) as
coalesce(group_by, '') in ('variant', 'algorithm', 'run', 'config');
