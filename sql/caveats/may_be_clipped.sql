-- Question: might a run's training rewards be Atari's clipped rewards, or those of one life?
-- Grain: one boolean. Tianshou's examples log those, as do most scripts that add up what the usual wrappers return.
--   SB3, CleanRL and RLlib record the game's own score, inside the wrappers.
create or replace macro internal.may_be_clipped(member, reward_kind) as
reward_kind in ('episode', 'mean')
and member.framework not in ('sb3', 'cleanrl', 'rllib')
and regexp_matches(member.environment, 'NoFrameskip-v\d$|Deterministic-v\d$|^ALE/');
