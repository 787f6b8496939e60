-- Question: which kind of actions must a run's task have, where only a name says which task it is?
-- Grain: one text: discrete, continuous or NULL. People give both LunarLanders one short name, such as LLdV2.
create or replace macro internal.action_kind(algorithm, inferred) as
case
    when not coalesce(contains(inferred, 'environment'), false) then null
    when regexp_matches(algorithm, '(?i)dqn|c51|rainbow|sarsa|^q-?learning|^sacd$') then 'discrete'
    when regexp_matches(algorithm, '(?i)^(ddpg|d4pg|td3|tqc)$') then 'continuous'
end;
