-- Question: which labels does each run have, from rules and from `runlake tag`?
-- Grain: one run. Each snapshot's catalog adds a column of text for each label.
-- Caveat: only the 500 commonest labels get a column. run_attributes has all.
create or replace view run_labels as
select run_id from runs;
