-- Question: how fast does t_tails grow with its angle?
-- Grain: one number.
create or replace macro internal.t_density(angle, freedom) as
2 / sqrt(pi()) * exp(lgamma((freedom + 1) / 2) - lgamma(freedom / 2)) * pow(sin(angle), freedom - 1);
