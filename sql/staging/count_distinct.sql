-- Question: how many different values, other than NULL, does a group have?
-- Grain: one number. An aggregate.
-- Caveat: for groups of runs, not of points. It holds all values, but count(distinct) sets up two more hash tables.
create or replace macro internal.count_distinct(value) as
list_unique(list(value));
