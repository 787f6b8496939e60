seed: 7
models:
  separate: true
  policy:
    class: CategoricalMixin
    network: &id001
    - name: net
      input: OBSERVATIONS
      layers:
      - 8
      activations: elu
    output: ACTIONS
  value:
    class: DeterministicMixin
    network: *id001
    output: ONE
memory:
  class: RandomMemory
  memory_size: -1
agent:
  class: PPO
  rollouts: 16
  experiment:
    directory: pole
    experiment_name: 2026-01-01_10-00-00_ppo
    write_interval: 30
    checkpoint_interval: 60
trainer:
  class: SequentialTrainer
  timesteps: 200
  disable_progressbar: true
