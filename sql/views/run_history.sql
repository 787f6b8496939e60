-- Question: what changed from one run to the next, and did it help?
-- Grain: one training run, beside the one that started before it in its environment.
-- Caveat: score and previous_score are at at_step, where the shorter curve ends. In self-play they are ELOs, each
--   earned against the run's own past. A change to the scene or the code is in no setting.
create or replace view run_history as
select * from internal.history_of(null) order by environment, position;
