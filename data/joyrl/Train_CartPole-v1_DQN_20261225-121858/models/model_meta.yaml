Interactor_0:
  sample_count: 5234
Learner_0: {}
OnlineTester:
  best_eval_reward: 258.0
  best_model_step: 1200
