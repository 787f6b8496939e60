-- Question: what do several lists of caveats say, with each said once?
-- Grain: one text, or NULL if they are all empty.
create or replace macro internal.merged_notes(lists) as
nullif(array_to_string(list_sort(list_distinct(flatten(lists))), '; '), '');
