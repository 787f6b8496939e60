-- Question: how is the reason worded for which a run is left out of a comparison?
-- Grain: one text, or NULL for no code. subject fills the braces.
create or replace macro internal.left_out_text(code, subject := '') as
format((map {
    'test_run': 'a test run',
    'collect_run': 'a collect run',
    'duplicate': 'a duplicate',
    'duplicate_of': 'a duplicate of {}',
    'part': 'a piece of another run',
    'part_of': 'a piece of {}',
    'overwritten': 'overwritten by a new training',
    'aborted': 'under half the steps of its finished repeats',
    'rewardless': 'a training without rewards',
    'no_reward': 'no reward logged',
    'no_train_reward': 'no training reward logged',
    'no_eval_reward': 'no evaluation reward logged',
    'no_metric': 'no {} logged',
    'no_steps': 'no step counts',
    'no_episodes': 'no episode counts',
    'no_logged': 'no logged steps',
    'no_seconds': 'no times',
    'other_unit': 'no steps in the unit of the budget',
    'short_of_budget': 'under nine tenths of the budget',
    'past_budget': 'no point within the budget'
})[code], coalesce(subject, ''));
