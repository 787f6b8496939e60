-- Question: in which environments do runs add up their reward from different terms, or weigh them differently?
-- Grain: one such environment, among the runs in run_ids (NULL for all) that logged a reward.
-- Caveat: a run that records no weights is not compared. A term of weight 0 is recorded as no term.
create or replace macro internal.reward_weight_caveats(run_ids) as table
with weights as (
    select
        r.environment, a.key as term, a.value as weight,
        count(distinct r.run_id) over (partition by r.environment) as run_count
    from (select run_ids as wanted) arguments, main.runs r
    join main.run_attributes a on a.run_id = r.run_id and a.kind = 'reward_weight'
    where internal.exclusion(r.mode, r.duplicate_of, r.source_state, r.part_of) is null
        and r.reward_tag is not null and r.environment is not null
        and (wanted is null or list_contains(wanted::varchar[], r.run_id))
),

differing as (
    select environment, term
    from weights
    group by environment, term
    having count(distinct weight) > 1 or count(*) < max(run_count)
)

select environment, internal.caveat_naming(list(term), 'unequal_weights') as caveat
from differing
group by environment;
