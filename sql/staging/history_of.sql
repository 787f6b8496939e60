-- Question: what changed from each run to the next among run_ids (NULL for all), and how did the two score?
-- Grain: one training run that is no copy, no piece of another and not overwritten.
create or replace macro internal.history_of(run_ids) as table
with ordered as materialized (
    select
        r.run_id, r.name, r.environment, r.algorithm, r.framework, r.seed, r.started_at, r.total_steps,
        r.self_play, r.elo, r.run_id in (select run_id from main.configs) as has_settings,
        case when r.warm_start then coalesce(parent.name, 'a trained model') else 'scratch' end as origin,
        row_number() over in_time as position, lag(r.run_id) over in_time as previous_run_id
    from (select run_ids as wanted) arguments, internal.compared_runs r
    join main.runs stored on stored.run_id = r.run_id
    left join main.runs parent on parent.run_id = stored.parent_run_id
    where run_ids is null or list_contains(run_ids::varchar[], r.run_id)
    window in_time as (
        partition by r.environment
        order by r.started_at nulls last, regexp_replace(r.path, '\d+', '', 'g'), length(r.path), r.path, r.run_id
    )
),

history_pairs as materialized (
    select previous_run_id as run_a, run_id as run_b from ordered where previous_run_id is not null
),

-- Every start of a key, such as self_play for self_play.window, so that a whole new section is one change.
stems as materialized (
    select distinct run_id, array_to_string(words[:depth], '.') as stem, depth = len(words) as is_key, words[-1] as word
    from (
        select run_id, string_split(key, '.') as words, unnest(range(1, len(words) + 1)) as depth
        from main.configs semi join ordered using (run_id)
        where value is not null
    )
),

differences as materialized (
    select d.*, string_split(d.key, '.') as words, d.type_a in ('absent', 'null') as is_new
    from internal.setting_differences('history_pairs') d
    join ordered a on a.run_id = d.run_a
    join ordered b on b.run_id = d.run_b
    where not (d.is_incidental or d.is_unwritten) and a.has_settings and b.has_settings
        and not (d.type_a in ('absent', 'null') and d.type_b in ('absent', 'null'))
        -- A resume saves the settings again without these, so `origin` speaks for them.
        and not (
            regexp_matches(d.key, '(initialize_from|init_path)$')
            and (a.origin <> b.origin or a.origin <> 'scratch' and 'null' in (d.type_a, d.type_b))
        )
        -- Another trainer or algorithm has other keys, which are no choice of the user's.
        and (
            (a.framework, a.algorithm) is not distinct from (b.framework, b.algorithm)
            or d.type_a <> 'absent' and d.type_b <> 'absent'
        )
),

sections as (
    select d.run_b, d.key, arg_min(d.section, d.depth) as section
    from (
        select *, array_to_string(words[:depth], '.') as section
        from (select *, unnest(range(1, len(words))) as depth from differences)
        where is_new or type_b in ('absent', 'null')
    ) d
    anti join stems s on s.run_id = case when d.is_new then d.run_a else d.run_b end and s.stem = d.section
    group by d.run_b, d.key
),

shared_words as (
    select run_id, word from stems where is_key group by run_id, word having count(*) > 1
),

phrases as (
    select distinct d.run_b as run_id, case
        when s.section is not null then s.section || case when d.is_new then ' added' else ' removed' end
        else concat(
            case when coalesce(a.word, b.word) is null then d.words[-1] else d.key end,
            ' ', coalesce(d.value_a, 'unset'), ' → ', coalesce(d.value_b, 'unset')
        )
    end as phrase
    from differences d
    left join sections s on s.run_b = d.run_b and s.key = d.key
    left join shared_words a on a.run_id = d.run_a and a.word = d.words[-1]
    left join shared_words b on b.run_id = d.run_b and b.word = d.words[-1]
),

ratings as materialized (
    select p.run_id, p.unit, p.x, p.reward
    from internal.scored_points('train', 'Self-play/ELO') p
    join ordered o on o.run_id = p.run_id and o.self_play
    union all
    select run_id, 'env_step', total_steps, elo from ordered where self_play and isfinite(elo)
),

ends as materialized (
    select run_id, unit, last_x as last_step
    from internal.scored_ends('train', null)
    semi join (select run_id from ordered where not self_play) using (run_id)
    union all
    select run_id, min(unit), max(x) from ratings where x is not null group by run_id
),

compared as materialized (
    select
        o.*, e.unit, e.last_step,
        coalesce(e.unit = pe.unit and o.self_play = p.self_play, false) as is_comparable,
        case when is_comparable then least(e.last_step, pe.last_step) else e.last_step end as at_step
    from ordered o
    left join ordered p on p.run_id = o.previous_run_id
    left join ends e on e.run_id = o.run_id
    left join ends pe on pe.run_id = o.previous_run_id
),

history_budgets as materialized (
    select run_id, at_step as budget from compared
    union select run_id, last_step from compared
    union select previous_run_id, at_step from compared where is_comparable
),

-- A rating already sums up the games before it, so it is the latest and not a mean.
budget_scores as materialized (
    select run_id, budget, score from internal.window_scores('train', null, 'history_budgets')
    semi join (select run_id from ordered where not self_play) using (run_id)
    union all
    select b.run_id, b.budget, arg_max(p.reward, (p.x, p.reward))
    from history_budgets b
    join ratings p on p.run_id = b.run_id and p.x <= b.budget and p.x >= 0.9 * b.budget
    group by b.run_id, b.budget
)

select
    c.run_id, c.name, c.environment, c.algorithm, c.position, c.started_at, c.previous_run_id, p.name as previous_name,
    case when p.run_id is not null then coalesce(
        nullif(concat_ws(
            '; ',
            case when p.framework <> c.framework then concat('trainer ', p.framework, ' → ', c.framework) end,
            case when p.algorithm <> c.algorithm then concat('algorithm ', p.algorithm, ' → ', c.algorithm) end,
            case when p.origin <> c.origin then concat('starts from ', c.origin, ', not ', p.origin) end,
            changed.text
        ), ''),
        case when not (c.has_settings and p.has_settings) then 'settings not recorded' end,
        concat('no setting changed', case when p.seed <> c.seed then ' but the seed' end)
    ) end as changes,
    c.at_step::bigint as at_step, c.unit as step_unit,
    own.score::double as score, case when c.is_comparable then earlier.score::double end as previous_score,
    case when c.self_play then 'elo' else 'reward' end as score_kind,
    c.last_step::bigint as last_step, whole.score::double as final_score,
    nullif(concat_ws(
        '; ',
        case when p.run_id is not null and c.started_at is null then 'no start time, so placed by name' end,
        case when p.run_id is not null and c.environment is null then 'environment unknown' end,
        case when p.self_play <> c.self_play then 'reward and ELO do not compare' end,
        case when c.origin <> 'scratch' and c.origin = coalesce(p.origin, c.origin) then 'starts from ' || c.origin end,
        case when c.unit = 'env_step' and c.last_step < c.total_steps / 2
            then format('trained on to step {:,}, with no curve', c.total_steps) end,
        case when c.run_id in (select run_id from main.run_attributes where kind = 'launch' and key = 'settings_changed')
            then 'settings changed at a resume' end
    ), '') as caveat
from compared c
left join ordered p on p.run_id = c.previous_run_id
left join (select run_id, string_agg(phrase, '; ' order by phrase) as text from phrases group by run_id) changed
    on changed.run_id = c.run_id
left join budget_scores own on own.run_id = c.run_id and own.budget = c.at_step
left join budget_scores earlier on earlier.run_id = c.previous_run_id and earlier.budget = c.at_step
left join budget_scores whole on whole.run_id = c.run_id and whole.budget = c.last_step;
