-- Question: how often does each bootstrap resample pick each run?
-- Grain: one row of resamples. weights[i] is how often it picks run i, and running[i] how many of its picks come before.
create or replace macro internal.tallies(sizes) as table
select size, resample, list(weight order by run) as weights, [0] || list(total order by run) as running
from (
    select
        size, resample, run, sum(picked)::double as weight,
        sum(weight) over (partition by size, resample order by run) as total
    from (
        select size, resample, unnest(picks || range(1, size + 1)) as run,
            unnest(list_resize(list_resize([1], size, 1), 2 * size, 0)) as picked
        from internal.resamples(sizes)
    )
    group by size, resample, run
)
group by size, resample;
