params:
  seed: 7
  algo:
    name: a2c_discrete
  model:
    name: discrete_a2c
  network:
    name: actor_critic
    space:
      discrete: null
    mlp:
      units:
      - 8
      activation: relu
      initializer:
        name: default
  config:
    name: pole
    full_experiment_name: first
    train_dir: pole
    env_name: poles
    device: cpu
    ppo: true
    num_actors: 4
    horizon_length: 32
    minibatch_size: 64
    mini_epochs: 1
    max_epochs: 8
    save_frequency: 4
    save_best_after: 2
    reward_shaper:
      scale_value: 1
    gamma: 0.99
    tau: 0.95
    learning_rate: 0.001
    lr_schedule: null
    e_clip: 0.2
    entropy_coef: 0
    critic_coef: 1
    clip_value: true
    grad_norm: 1
    normalize_input: false
    normalize_advantage: true
    torch_compile: false
