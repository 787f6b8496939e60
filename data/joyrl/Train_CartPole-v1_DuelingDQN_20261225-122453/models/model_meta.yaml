Interactor_0:
  sample_count: 10772
Learner_0: {}
OnlineTester:
  best_eval_reward: 500.0
  best_model_step: 800
