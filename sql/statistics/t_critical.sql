-- Question: outside which t does 5% of a Student t distribution lie?
-- Grain: one number, for degrees of freedom that need not be whole, as those of t_margin must.
-- Caveat: five of Newton's steps, from a start that is within a few percent.
create or replace macro internal.t_critical(freedom) as
sqrt(freedom) / tan(list_reduce(
    range(5)::double[],
    lambda guess, attempt: guess - (internal.t_tails(guess, freedom) - 0.05) / internal.t_density(guess, freedom),
    atan2(sqrt(freedom), 1.96::double + 2.37 / freedom + 2.82 / pow(freedom, 2) + 5.5 / pow(freedom, 3))
));
