-- Question: what does a view's caveat column say, given a list of texts?
-- Grain: one text, or NULL for an empty list.
create or replace macro internal.caveat_column(texts) as
nullif(list_aggregate(texts, 'string_agg', '; '), '');
