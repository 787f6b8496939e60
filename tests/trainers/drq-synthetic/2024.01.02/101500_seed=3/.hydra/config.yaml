action_repeat: 2
num_eval_episodes: 10
seed: 3
lr: 0.0001
num_train_frames: 20000
agent:
  _target_: drqv2.DrQV2Agent
  obs_shape: ???
  lr: ${lr}
task_name: walker_walk
