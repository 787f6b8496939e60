-- Question: at which environment step does a logged step lie? `clock` is the run's row of internal.run_clocks.
-- Grain: one number, or NULL.
create or replace macro internal.env_step_of(step, step_unit, clock) as
case
    when step_unit = 'env_step' then step
    when step_unit = clock.step_size_unit then try_cast((step::double + clock.step_offset) * clock.step_size as bigint)
end;
