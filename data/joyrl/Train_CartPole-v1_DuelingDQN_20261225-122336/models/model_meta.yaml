Interactor_0:
  sample_count: 12182
Learner_0: {}
OnlineTester:
  best_eval_reward: 500.0
  best_model_step: 2600
