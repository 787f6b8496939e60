seed: 7
experiment_name: reach
num_steps_per_env: 8
max_iterations: 6
save_interval: 4
resume: false
load_run: .*
obs_groups:
  actor:
  - policy
  critic:
  - policy
algorithm:
  class_name: PPO
  learning_rate: 0.001
actor:
  class_name: MLPModel
  hidden_dims: &id001
  - 8
  distribution_cfg:
    class_name: GaussianDistribution
critic:
  class_name: MLPModel
  hidden_dims: *id001
