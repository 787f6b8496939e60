-- Question: what is left of a name or a setting's value without the environment's name?
-- Grain: one text. The environment counts only as a whole word, with or without its version.
create or replace macro internal.without_environment(written, task) as
case when task is null or not contains(lower(written), lower(regexp_replace(task, '-v\d+$', ''))) then written else trim(
    regexp_replace(
        -- Where it ends a folder's name, the slash after it stays.
        regexp_replace(written, '(?i)[-_ .]' || regexp_escape(regexp_replace(task, '-v\d+$', '')) || '(?:-v\d+)?/', '/', 'g'),
        '(?i)(^|[^\pL\pN])' || regexp_escape(regexp_replace(task, '-v\d+$', '')) || '(?:-v\d+)?(?:$|[^\pL\pN])', '\1', 'g'
    ),
    '-_ ./'
) end;
