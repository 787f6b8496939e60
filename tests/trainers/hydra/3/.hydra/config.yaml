algo: dqn
env:
  id: CartPole-v1
seed: 2
gamma: 0.99
agent:
  lr: 0.5
  discount: ${gamma}
label: ${algo}-${seed}
out: ${hydra:runtime.output_dir}
