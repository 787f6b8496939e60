-- Question: which labels has the user given with `runlake tag`?
-- Grain: one key of one run. The run may have left the warehouse, so name and path say which it was.
-- Caveat: this is the view of a snapshot that has none. The catalog of any other reads their file instead.
create or replace view internal.run_tags as
select
    null::varchar as run_id, null::varchar as key, null::varchar as value, null::timestamptz as tagged_at,
    null::varchar as name, null::varchar as path
where false;
