-- Question: which few settings tell each kind of run from the others of its family?
-- Grain: one kind that has such settings. `rivals` names a table of family, family_size, sample_run and has_settings,
--   and `their_settings` one of family, family_size, sample_run, key, parameter and shown.
create or replace macro internal.telling_phrases(rivals, their_settings) as table
with stated as materialized (
    select * from query_table(their_settings)
),

-- A key is shortened only as far as no other key ends in the same words.
endings as (
    select family, key, array_to_string(words[start:], '.') as ending
    from (
        select family, key, string_split(key, '.') as words, unnest(range(1, len(words) + 1)) as start
        from (select distinct family, key from stated)
    )
    qualify count(*) over (partition by family, ending) = 1 or start = 1
),

short_keys as (
    select family, key, arg_min(ending, length(ending)) as short_key from endings group by family, key
),

-- The most telling keys come first: those that all have, with short values, well known, with many values.
varying as (
    select
        family, key,
        row_number() over (
            partition by family
            order by count(*) = min(family_size) desc, max(length(shown)) > 24, min(parameter) is null,
                count(distinct shown) desc, length(key), key
        ) as priority
    from stated
    group by family, key
    having min(shown) <> max(shown) or count(*) < min(family_size)
),

prefixes as (
    select
        k.family, k.family_size, k.sample_run, v.priority, n.short_key, s.shown,
        count(*) over (partition by k.family, v.priority, s.shown) = 1 as is_own,
        bit_xor(md5_number_lower(concat(v.priority, '=' || s.shown)))
            over (partition by k.sample_run order by v.priority) as prefix
    from (select distinct family, family_size, sample_run from query_table(rivals) where has_settings) k
    join varying v on v.family = k.family
    join short_keys n on n.family = v.family and n.key = v.key
    left join stated s on s.sample_run = k.sample_run and s.key = v.key
),

lookalikes as (
    select *, count(*) over (partition by family, priority, prefix) as alike from prefixes
),

-- A key earns its place by telling the variant from some that the keys before it did not.
telling as (
    select
        sample_run, priority, is_own and shown is not null as is_own,
        short_key
            || coalesce('=' || case when length(shown) > 24 then shown[:23] || '…' else shown end, ' unset') as phrase
    from lookalikes
    qualify alike < lag(alike, 1, family_size) over (partition by sample_run order by priority)
)

select
    sample_run,
    coalesce(arg_min(phrase, priority) filter (is_own), array_to_string(arg_min(phrase, priority, 3), ', ')) as phrase
from telling
group by sample_run;
