-- Question: why might a group of runs not be independent repeats of one fresh training?
-- Grain: one list of caveats for each group. An aggregate over rows of compared runs.
create or replace macro internal.group_caveats(member, estimated) as
[
    internal.caveat_when(
        count(member.seed) > internal.count_distinct(
            case when member.seed is not null then (member.variant_key, member.config_id, member.seed) end
        ),
        'repeated_seed'
    ),
    internal.caveat_when(
        internal.count_distinct((member.config_id, member.variant_key)) > 1, 'pooled_variants',
        facts := [internal.count_distinct((member.config_id, member.variant_key))]
    ),
    internal.caveat_when(bool_or(member.environment is null), 'unknown_environment'),
    internal.caveat_when(bool_or(member.warm_start), 'warm_start'),
    internal.caveat_when(bool_or(member.self_play), 'self_play'),
    internal.caveat_when(bool_or(member.curriculum), 'curriculum'),
    internal.caveat_when(bool_or(estimated), 'estimated_steps')
];
