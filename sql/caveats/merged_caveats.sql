-- Question: what do the caveat codes of several environments say, with each said once and without its facts?
-- Grain: one sorted list of texts.
create or replace macro internal.merged_caveats(code_lists) as
list_sort(list_distinct(list_transform(
    list_distinct(flatten(code_lists)), lambda merged_code: internal.caveat_text(merged_code, null::varchar[])
)));
