general_cfg:
  algo_name: DQN
  collect_traj: false
  device: cpu
  env_name: gym
  exps_trucation_size: 4
  interact_summary_fre: 1
  interactor_device: cpu
  is_learner_async: false
  joyrl_version: 0.6.8
  learner_device: cpu
  load_checkpoint: false
  load_model_step: best
  load_path: Train_single_CartPole-v1_DQN_20230515-211721
  max_episode: 100
  max_step: 500
  mode: train
  model_save_fre: 200
  n_interactors: 1
  n_learners: 1
  online_eval: true
  online_eval_episode: 1
  policy_summary_fre: 50
  restore_model_meta: true
  reward_threshold: .inf
  reward_threshold_limit: 10
  seed: 2
  share_buffer: true
algo_cfg:
  batch_size: 64
  branch_layers: []
  buffer_type: REPLAY_QUE
  epsilon_decay: 1000
  epsilon_end: 0.01
  epsilon_start: 0.95
  gamma: 0.99
  lr: 0.002
  max_buffer_size: 100000
  merge_layers:
  - activation: relu
    layer_size:
    - 64
    layer_type: linear
  - activation: relu
    layer_size:
    - 64
    layer_type: linear
  target_update: 25
env_cfg:
  id: CartPole-v1
  ignore_params:
  - wrappers
  - ignore_params
  render_mode: null
  wrappers:
  - wrapper_name: MultiHeadObsWrapper
  - wrapper_name: MultiHeadActionWrapper
