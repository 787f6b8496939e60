-- Question: how much of a Student t distribution lies outside plus and minus t?
-- Grain: one probability, for any degrees of freedom from 1. t is given as the angle atan2(sqrt(freedom), t).
-- Caveat: DuckDB has no t distribution. By that angle its density is a power of the sine, which is integrated here with
--   the tanh-sinh rule at 225 nodes. The result is within 1e-9.
create or replace macro internal.t_tails(angle, freedom) as
list_sum(list_transform(range(-112, 113), lambda node:
    internal.t_density(angle / (1 + exp(-pi() * sinh(node / 32))), freedom)
    * angle * pi() * cosh(node / 32) / (2 + 2 * cosh(pi() * sinh(node / 32))) / 32
));
