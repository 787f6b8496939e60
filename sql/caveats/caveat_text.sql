-- Question: how is a caveat worded?
-- Grain: one text. Up to two facts fill the braces. Where facts is NULL, the last wording of the code is used.
-- Caveat: to add one, word it here and raise it with caveat_when. A caveat of standings that has facts needs a second
--   wording without them, for the views over environments. docs/views.md explains each caveat.
create or replace macro internal.caveat_text(code, facts) as
format((map {
    -- About the runs of one group
    'one_run': ['one run'],
    'repeated_seed': ['a seed is repeated'],
    'pooled_variants': ['pools {} variants', 'pools variants'],
    'unknown_environment': ['environment unknown'],
    'warm_start': ['warm start from earlier weights'],
    'self_play': ['self-play: reward depends on the opponent, and does not rank'],
    'final_elo': ['final ELO {}', 'self-play: reward depends on the opponent, and does not rank'],
    'aborted': ['leaves out {}: under half the steps of finished repeats', 'leaves out runs that were cut short'],
    'off_budget': ['leaves out {}: no score at the budget', 'leaves out runs with no score at the budget'],
    'interpolated': ['a score is interpolated: no point lies in the last tenth of the budget'],
    'ends_early': ['the curve of {} ends long before the run', 'a curve ends long before its run'],
    'few_points': ['a score rests on one or two points'],
    'barely_begun': ['not ranked: unfinished, with only one or two points'],
    'evaluates_lower': ['evaluations end far below training, at {}', 'evaluations end far below training'],
    'resume_jump': ['reward jumps at a resume: the task may have changed'],
    'clipped': ['Atari training rewards may be clipped or per life'],
    'curriculum': ['curriculum: the task changes during training'],
    'estimated_steps': ['steps are estimated'],
    'counts_updates': ['steps are updates, not environment steps'],
    'unequal_lengths': ['averages runs of unequal length'],
    'fewer_runs': ['fewer runs here ({} of {})'],
    'run_off_axis': ['leaves out {} run with {}'],
    'runs_off_axis': ['leaves out {} runs with {}'],
    'confounded': ['changes together with {}'],
    'confounded_by_several': ['changes together with {} and {} more'],

    -- About a run's best checkpoint
    'no_scored_model': ['no model has a score, so this is the latest'],
    'no_ordered_model': ['nothing says which of {} models is best or latest, so this is the first by path'],
    'unscored_models': ['no score for {} of {} models'],
    'replaced_model': ['from an attempt that does not count'],
    'elo_within_run': ['ELO compares only within a run'],
    'self_play_without_elo': ['self-play with no ELO: reward depends on the opponent'],
    'barely_trained': ['trained for only {} of {} steps'],
    'stale_status': ['the status file is stale'],
    'copied_run': ['a copy of another run'],

    -- About the groups of one environment
    'mixed_actions': ['one name may cover two tasks: methods for discrete and for continuous actions share it'],
    'unequal_caps': ['episode caps differ in this environment ({})', 'episode caps differ'],
    'longer_than_caps': ['episode caps differ in this environment ({}, at least {})', 'episode caps differ'],
    'unequal_weights': ['reward terms or weights differ in this environment ({})', 'reward terms or weights differ'],
    'unequal_repeats': ['steps count differently in this environment ({} to a decision)', 'steps count differently'],
    'unequal_budgets': ['unequal budgets in this environment ({} to {} steps)', 'unequal budgets'],
    'unequal_updates': ['unequal budgets in this environment ({} to {} updates)', 'unequal budgets'],
    'unknown_budgets': ['no step counts, so budgets may be unequal'],
    'mixed_units': ['logged steps count different things in this environment ({})'],
    'evaluations_disagree': ['evaluations rank it otherwise ({}, place {})', 'evaluations rank the methods otherwise'],
    'mixed_rewards': ['kinds of reward differ in this environment ({})', 'kinds of reward differ'],

    -- About several environments
    'one_run_somewhere': ['one run in an environment'],
    'no_step': ['no step at which all its runs have a score'],
    'shortest_run': ['ends where its shortest run does'],
    'too_many_runs': ['too many runs for an interval'],
    'default_scale': ['normalised between the worst and the best run, for lack of reference scores'],
    'equal_scores': ['leaves out environments where all scores are equal'],
    'missing_environments': ['covers {} of {} environments'],
    'unequal_run_counts': ['unequal run counts: the IQM weighs environments by their runs']
})[code][case when facts is null then -1 else 1 end], coalesce(facts[1], ''), coalesce(facts[2], ''));
