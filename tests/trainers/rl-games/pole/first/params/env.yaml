seed: 7
scene:
  num_envs: 4
rewards:
  distance:
    weight: -1.0
log_dir: pole/first
