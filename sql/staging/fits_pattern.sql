-- Question: does a name fit a pattern, in any letter case?
-- Grain: one boolean. Only * and ? are special, since names often have brackets.
-- Caveat: ß counts as ss, since its capital is SS and lower() does not know that.
create or replace macro internal.fits_pattern(name, pattern) as
name <> '' and regexp_full_match(
    replace(lower(name), 'ß', 'ss'),
    replace(replace(regexp_escape(replace(lower(pattern), 'ß', 'ss')), '\*', '.*'), '\?', '.'),
    'is'
);
