seed: 7
scene:
  num_envs: 4
rewards:
  distance:
    weight: -1.0
log_dir: reach/2026-01-01_11-00-00
