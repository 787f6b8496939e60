-- Question: which number is a budget?
-- Grain: one number; NULL for no budget, and for 'common'.
create or replace macro internal.fixed_budget(budget) as
try_cast(budget::varchar as double);
