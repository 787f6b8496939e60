-- Question: what is wrong with the arguments that choose what is scored or drawn?
-- Grain: one message, or NULL.
create or replace macro internal.argument_fault(phase, metric, budget, group_by) as
case
    when coalesce(phase, '') not in ('train', 'eval')
        then concat('phase must be train or eval, not ', coalesce(phase, 'NULL'))
    when metric is not null and phase <> 'train' then 'choose a metric or a phase, not both'
    when budget::varchar <> 'common'
        and not coalesce(internal.fixed_budget(budget) > 0 and isfinite(internal.fixed_budget(budget)), false)
        then concat('budget must be above 0, or common, not ', budget)
    when metric is not null and not exists (select 1 from main.metrics m where m.tag = metric)
        then concat('metric must be a tag in the metrics table, and no run logged ', metric)
    when not internal.is_built_in_grouping(group_by)
        and not exists (select 1 from main.configs c where group_by in (c.key, c.parameter))
        and not exists (select 1 from main.run_attributes a where a.kind = 'label' and a.key = group_by)
        then concat(
            'group_by must be variant, algorithm, run, config, a label or a setting, and no run has ',
            coalesce(group_by, 'NULL')
        )
end;
