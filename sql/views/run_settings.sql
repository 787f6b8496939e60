-- Question: which settings does each run have?
-- Grain: one run. Each snapshot's catalog adds two columns for each shared name, and one for each other key.
-- Caveat: only the 500 commonest keys get a column. configs has all.
create or replace view run_settings as
select run_id from runs;
