-- Question: which caveat names the runs in a list?
-- Grain: one caveat with the first three names, or NULL for no runs.
create or replace macro internal.caveat_naming(names, caveat_code) as
internal.caveat_when(len(names) > 0, caveat_code, facts := [concat(
    array_to_string(list_sort(names)[:3], ', '), case when len(names) > 3 then concat(' and ', len(names) - 3, ' more') end
)]);
