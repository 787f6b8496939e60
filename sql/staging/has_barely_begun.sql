-- Question: is a run unfinished, with only one or two points? Such a run is not ranked, and sets no common budget.
-- Grain: one boolean.
create or replace macro internal.has_barely_begun(status, point_count) as
point_count <= 2 and status in ('stopped', 'running');
