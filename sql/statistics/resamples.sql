-- Question: which runs does each bootstrap resample pick?
-- Grain: one resample, from 0 to 1998, for each size in the list.
-- Caveat: a balanced bootstrap: 1999 copies of the runs are shuffled and dealt out, so each run is picked equally
--   often. The shuffle is by md5, since hash() of neighbouring numbers is not independent enough.
create or replace macro internal.resamples(sizes) as table
with copies as (
    select size, unnest(range(size * 1999)) as card from (select distinct unnest(sizes) as size)
),

dealt as (
    select
        size, card % size + 1 as pick,
        (row_number() over (partition by size order by md5_number_lower(concat(size, '/', card)), card) - 1) // size
            as resample
    from copies
)

select size, resample, list_sort(list(pick)) as picks from dealt group by size, resample;
