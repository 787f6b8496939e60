-- Question: which rows has a table that is small, although DuckDB cannot know that?
-- Grain: one row of the table that `small_table` names.
-- Caveat: DuckDB takes this for one row. So in a join it holds this side in memory and streams the other, and it
--   prepares later steps for few rows.
create or replace macro internal.held(small_table) as table
select unnest(list(one_row), max_depth := 2) from query_table(small_table) one_row;
