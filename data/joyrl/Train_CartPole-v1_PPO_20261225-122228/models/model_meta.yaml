Interactor_0: {}
Learner_0: {}
OnlineTester:
  best_eval_reward: 204.0
  best_model_step: 4
