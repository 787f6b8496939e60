-- Question: where is a run's folder, or its lone file?
-- Grain: one absolute path or URL, with forward slashes and none at the end.
create or replace macro internal.run_location(source, path) as
rtrim(source, '/') || case when path in ('', '.') then '' else '/' || path end;
