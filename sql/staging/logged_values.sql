-- Question: which numbers did each run log, in any series?
-- Grain: one value that no other launch replaces.
-- Caveat: a view and no CTE, since one that is read twice from a catalog file is held in memory, whatever it asks for.
create or replace view internal.logged_values as
select run_id, tag as series, step as place, value from main.metrics where not superseded
union all
select run_id, 'episode reward', episode, reward from main.episodes where not superseded
union all
select run_id, 'evaluation reward', coalesce(step, env_step), reward from main.evaluations where not superseded
union all
select run_id, 'checkpoint reward', step, reward from main.checkpoints where not superseded;
