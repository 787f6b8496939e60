-- Question: how far does the 95% Student t interval of a mean reach to each side?
-- Grain: one number; NULL for fewer than two values.
-- Caveat: DuckDB has no t distribution. The quantile is tabled up to 30 degrees of freedom, and past that it is
--   Fisher's expansion (Abramowitz and Stegun 26.7.5), which is within 1e-7.
create or replace macro internal.t_margin(deviation, n) as
deviation / sqrt(n) * case
    when n > 31 then 1.959963984540 + 2.372271230299 / (n - 1) + 2.822498615740 / pow(n - 1, 2)
        + 2.555849679508 / pow(n - 1, 3) + 1.589534053394 / pow(n - 1, 4)
    when n > 1 then ([
        12.706204736175, 4.302652729749, 3.182446305284, 2.776445105198, 2.570581835636, 2.446911851145,
        2.364624251593, 2.306004135204, 2.262157162798, 2.228138851986, 2.200985160092, 2.178812829667,
        2.160368656463, 2.144786687918, 2.131449545560, 2.119905299221, 2.109815577833, 2.100922040241,
        2.093024054408, 2.085963447266, 2.079613844728, 2.073873067904, 2.068657610419, 2.063898561628,
        2.059538552753, 2.055529438643, 2.051830516480, 2.048407141795, 2.045229642133, 2.042272456301
    ]::double[])[n - 1]
end;
