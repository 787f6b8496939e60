-- Question: how is a setting's value written, so that equal values read the same?
-- Grain: one text. As in config_id, numbers count by value: 1e5 is 100000.
create or replace macro internal.setting_text(written, number) as
case
    when number = trunc(number) and abs(number) < 1e15 then number::bigint::varchar
    when abs(number) < 1e15 then number::varchar
    else coalesce(written, 'null')
end;
