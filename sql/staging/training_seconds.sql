-- Question: for how long had a run trained at some moment, given its row of run_clocks?
-- Grain: one number of seconds.
create or replace macro internal.training_seconds(moment, started_at, pauses) as
epoch(moment) - epoch(started_at) - case when pauses is null then 0 else list_aggregate(
    list_transform(
        pauses, lambda pause: least(greatest(epoch(moment) - epoch(started_at) - pause['start'], 0), pause['seconds'])
    ),
    'sum'
) end;
