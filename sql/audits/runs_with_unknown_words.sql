-- Offends: a run whose mode, status or source_state is none of the documented words.
select run_id, mode, status, source_state
from runs
where not coalesce(
    mode in ('train', 'test', 'collect')
    and status in ('finished', 'stopped', 'running', 'empty', 'unknown')
    and source_state in ('present', 'missing', 'overwritten'),
    false
);
