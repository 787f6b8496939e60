-- Question: which runs can a user's word mean? location is the word as an absolute path, or NULL.
-- Grain: one run and one way in which the word fits it. A lower priority is a better fit.
-- Caveat: docs/commands.md states this rule, and which ways each command accepts. is_exact must never gain a way,
--   since forget removes what it selects.
create or replace macro internal.runs_called(word, location) as table
with located as (
    select r.run_id, r.name, r.path, internal.run_location(r.source, r.path) as place
    from main.runs r
),

fits as (
    select
        run_id,
        unnest([
            case when place = location and count(*) over (partition by place) = 1 then 'location' end,
            case when run_id = word then 'id' end,
            case when name = word then 'name' end,
            case when path = word then 'path' end,
            case when length(word) >= 4 and starts_with(run_id, word) then 'id prefix' end,
            case when len(list_filter([run_id, name, path], lambda known: internal.fits_pattern(known, word))) > 0
                then 'pattern' end,
            case when word <> '' and starts_with(place || '/', rtrim(location, '/') || '/') then 'folder' end
        ]) as way
    from located
)

select
    run_id, way,
    list_position(['location', 'id', 'name', 'path', 'id prefix', 'pattern', 'folder'], way) as priority,
    way in ('location', 'id', 'name', 'path', 'folder') as is_exact
from fits
where way is not null;
