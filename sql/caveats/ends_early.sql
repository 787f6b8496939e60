-- Question: does a curve end long before its run did?
-- Grain: one boolean. It misses over a fifth of the run's steps, and more than two of its own gaps between points.
create or replace macro internal.ends_early(last_step, point_count, total_steps) as
coalesce(total_steps - last_step > greatest(total_steps / 5, 2 * last_step / point_count), false);
