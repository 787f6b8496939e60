-- Question: why might a group of runs not be independent repeats of one fresh training?
-- Grain: one text for each group, or NULL. An aggregate over rows of compared runs.
create or replace macro internal.group_caveat(member, estimated) as
nullif(concat_ws(
    '; ',
    case when count(member.seed) > count(distinct (member.variant_key, member.config_id, member.seed))
        filter (member.seed is not null) then 'a seed is repeated' end,
    case when count(distinct coalesce(member.config_id, member.variant_key)) > 1
        then 'pools ' || count(distinct coalesce(member.config_id, member.variant_key)) || ' variants' end,
    case when bool_or(member.environment is null) then 'environment unknown' end,
    case when bool_or(member.warm_start) then 'warm start from earlier weights' end,
    case when bool_or(member.self_play) then 'self-play: reward depends on the opponent' end,
    case when bool_or(member.curriculum) then 'curriculum: the task changes during training' end,
    case when bool_or(estimated) then 'steps are estimated' end
), '');
