general_cfg:
  algo_name: PPO
  collect_traj: false
  device: cpu
  env_name: gym
  exps_trucation_size: 256
  exps_trucation_size_input_only: true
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
  model_save_fre: 2
  n_interactors: 1
  n_learners: 1
  online_eval: true
  online_eval_episode: 1
  policy_summary_fre: 2
  restore_model_meta: true
  reward_threshold: .inf
  reward_threshold_limit: 10
  seed: 2
  share_buffer: true
algo_cfg:
  action_type_list: continuous
  actor_branch_layers: []
  actor_lr: 0.0003
  actor_merge_layers: []
  batch_size: 256
  branch_layers: []
  buffer_type: ONPOLICY_QUE
  critic_branch_layers: []
  critic_loss_coef: 0.5
  critic_lr: 0.001
  critic_merge_layers: []
  entropy_coef: 0.01
  eps_clip: 0.2
  gae_lambda: 0.95
  gamma: 0.99
  independ_actor: false
  k_epochs: 8
  kl_alpha: 2
  kl_beta: 1.5
  kl_lambda: 0.5
  kl_target: 0.1
  lr: 0.001
  merge_layers:
  - activation: relu
    layer_size:
    - 64
    layer_type: linear
  - activation: relu
    layer_size:
    - 64
    layer_type: linear
  min_policy: 0
  mini_batch_normalize: true
  ppo_type: clip
  return_form: mc
  sgd_batch_size: 64
env_cfg:
  id: CartPole-v1
  ignore_params:
  - wrappers
  - ignore_params
  render_mode: null
  wrappers:
  - wrapper_name: MultiHeadObsWrapper
  - wrapper_name: MultiHeadActionWrapper
