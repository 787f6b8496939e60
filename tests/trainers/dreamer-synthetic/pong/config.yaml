agent:
  opt: {lr: 4e-05}
env:
  atari: {repeat: 4}
  dmc: {repeat: 1}
logdir: /home/user/logdir/pong
run: {actor_addr: 'localhost:{auto}', log_every: 120, steps: 2000.0}
script: train
seed: 2
task: atari_pong
