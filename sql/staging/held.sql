-- Question: which rows has a small table that is to be joined to all points?
-- Grain: one row of the table that `small_table` names.
-- Caveat: DuckDB holds one side of a join in memory, and may misjudge which is the smaller. It takes this for one row.
create or replace macro internal.held(small_table) as table
select unnest(list(one_row), max_depth := 2) from query_table(small_table) one_row;
