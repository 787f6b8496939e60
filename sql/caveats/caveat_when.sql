-- Question: does a caveat apply?
-- Grain: its code and the facts that its wording needs, or NULL. Caveats travel as lists of these.
create or replace macro internal.caveat_when(applies, caveat_code, facts := null) as
case when applies then {'code': caveat_code, 'facts': facts::varchar[]} end;
