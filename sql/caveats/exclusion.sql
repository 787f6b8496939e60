-- Question: why does no comparison use a run, whatever it logged?
-- Grain: one code for left_out_text, or NULL for a compared run.
create or replace macro internal.exclusion(mode, duplicate_of, source_state, part_of) as
case
    when mode <> 'train' then mode || '_run'
    when duplicate_of is not null then 'duplicate_of'
    when source_state = 'overwritten' then 'overwritten'
    when part_of is not null then 'part_of'
end;
