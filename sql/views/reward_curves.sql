-- Question: what reward did each run get, point by point?
-- Grain: one reward point of a run, from its finest source: episodes, else logged means, else checkpoint rewards.
--   Evaluation rounds and test episodes are phase eval.
-- Caveat: one episode's reward is noisier than a logged mean: see reward_kind. NULL, NaN and infinity are left out.
create or replace view reward_curves as
select
    p.run_id, r.name, r.environment, r.algorithm,
    p.phase, p.env_step, p.env_step_estimated, p.episode, p.elapsed_seconds, p.step, p.step_unit,
    p.reward, p.reward_kind
from internal.reward_points p
join runs r on r.run_id = p.run_id;
