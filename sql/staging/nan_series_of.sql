-- Question: which series hold NaN or infinity, and did the training end on it?
-- Grain: one such series of a run, or of a piece of it. `chosen` names a table with the run_ids to look at.
-- Caveat: many logs write NaN for "not measured", before or between their numbers. So a series has diverged only if its
--   numbers are unbroken and NaN follows them to the end, or if it is a loss that is logged once or twice, as NaN.
create or replace macro internal.nan_series_of(chosen) as table
with owners as materialized (
    select r.run_id, c.run_id as whole_id, false as is_number
    from query_table(chosen) c
    join main.runs r on coalesce(r.part_of, r.run_id) = c.run_id
),

-- The join does the filtering, so that with no owners it ends the scans at once. A where would read them to the end.
faults as materialized (
    select l.run_id, series, list(place) as places, bool_or(isinf(value)) as has_infinity
    from internal.logged_values l
    semi join owners o on o.run_id = l.run_id and o.is_number = isfinite(l.value)
    group by l.run_id, series
),

numbers as (
    select run_id, series, count(*) as number_count, min(place) as first_place, max(place) as last_place
    from internal.logged_values
    semi join faults using (run_id, series)
    where isfinite(value)
    group by run_id, series
)

select
    o.whole_id as run_id, f.series, len(f.places) as point_count, f.has_infinity,
    coalesce(case
        when contains(f.series, 'explained_var') then false  -- NaN whenever all returns are equal
        when n.run_id is null then point_count < 3 and contains(lower(f.series), 'loss')
        else list_max(f.places) > n.last_place
            and (n.number_count > 1 or list_min(f.places) > n.last_place)
            and len(list_filter(f.places, lambda place: place > n.first_place and place < n.last_place)) = 0
    end, false) as diverged
from faults f
left join numbers n on n.run_id = f.run_id and n.series = f.series
join owners o on o.run_id = f.run_id;
