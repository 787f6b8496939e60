"""Write the fixtures of Sample Factory, which really trains, and of Dreamer, DrQ-v2 and TD-MPC2, which do not.

Dreamer's made-up numbers go through its own logger and checkpoint classes. The rest only have their trainers' shape.
"""

import json
import sys
from pathlib import Path

import common


def make_environment(name, cfg=None, env_config=None, render_mode=None):
    import gymnasium

    return gymnasium.make(name)


def sample_factory():
    from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
    from sample_factory.envs.env_utils import register_env
    from sample_factory.train import run_rl

    register_env("CartPole-v1", make_environment)
    options = (
        "--env=CartPole-v1 --experiment=pair --train_dir=train_dir --device=cpu --seed=1 --num_policies=2 "
        "--serial_mode=True --async_rl=False --num_workers=1 --num_envs_per_worker=8 --use_rnn=False --batch_size=256 "
        "--encoder_mlp_layers 16 --experiment_summaries_interval=5 --train_for_env_steps=12000 --save_best_after=0 "
        "--set_workers_cpu_affinity=False --stats_avg=10"
    )
    arguments = options.split()
    run_rl(parse_full_cfg(parse_sf_args(arguments)[0], arguments))
    return Path("train_dir")


def dreamer():
    import elements

    folder, step = Path("logdir/pong"), elements.Counter()
    folder.mkdir(parents=True)
    suites = {"atari": {"repeat": 4}, "dmc": {"repeat": 1}}
    run = {"steps": 2000.0, "log_every": 120, "actor_addr": "localhost:{auto}"}
    settings = {"task": "atari_pong", "seed": 2, "script": "train", "logdir": "/home/user/logdir/pong", "run": run}
    elements.Config(settings | {"env": suites, "agent": {"opt": {"lr": 4e-5}}}).save(str(folder / "config.yaml"))
    outputs = [
        elements.logger.JSONLOutput(str(folder), "metrics.jsonl", parallel=False),
        elements.logger.JSONLOutput(str(folder), "scores.jsonl", "episode/score", parallel=False),
    ]
    logger = elements.Logger(step, outputs, multiplier=4)
    for number in range(1, 20):
        step.increment(104)
        logger.add({"score": number - 21, "length": 104}, prefix="episode")
        if number % 5 == 0:
            logger.add({"train/ret": 0.6, "epstats/reward_rate": 0.1, "fps/policy": 30, "fps/train": 900})
        logger.write()
    saves = elements.Checkpoint(str(folder / "ckpt"))
    saves.agent, saves.step = elements.Counter(), step
    saves.save()
    return folder.parent


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines))


def dreamer_torch():
    lines = [{"step": 0, "eval_return": 30.5, "eval_length": 500.0, "eval_episodes": 10.0}]
    for number in range(1, 13):
        episode = {"train_return": 40.0 * number, "train_length": 500.0, "train_episodes": float(number)}
        lines.append({"step": 1000 * number, "dataset_size": 500.0 * number} | episode)
    lines.append({"step": 12000, "eval_return": 510.0, "eval_length": 500.0, "eval_episodes": 10.0})
    write("logdir/dmc_walker_walk/metrics.jsonl", map(json.dumps, lines))
    write("logdir/dmc_walker_walk/latest.pt", [])
    return Path("logdir")


def drq():
    folder = Path("exp_local/2024.01.02/101500_seed=3")
    rows = (f"{n * 500.0},{float(n)},1000.0,{n * 20.5},{n * 1000},{n * 500.0},{n * 9.5}" for n in range(5, 20))
    write(folder / "train.csv", ["buffer_size,episode,episode_length,episode_reward,frame,step,total_time", *rows])
    rows = (f"{float(n)},1000.0,{n * 22 + 7.25},{n * 1000},{n * 500.0},{n * 9.5 + 0.5}" for n in range(0, 20, 5))
    write(folder / "eval.csv", ["episode,episode_length,episode_reward,frame,step,total_time", *rows])
    settings = ["action_repeat: 2", "num_eval_episodes: 10", "seed: 3", "lr: 0.0001", "num_train_frames: 20000"]
    agent = ["agent:", "  _target_: drqv2.DrQV2Agent", "  obs_shape: ???", "  lr: ${lr}"]
    write(folder / ".hydra/config.yaml", [*settings, *agent, "task_name: walker_walk"])
    write(folder / "snapshot.pt", [])
    return Path("exp_local")


def tdmpc2():
    rows = (f"{n * 500.0},{n * n + 6.25}" for n in range(11))
    write("project/logs/dog-run/1/default/eval.csv", ["step,episode_reward", *rows])
    write("project/logs/dog-run/1/default/models/final.pt", [])
    settings = ["task: dog-run", "seed: 1", "exp_name: default", "eval_episodes: 10", "eval_freq: 500", "work_dir: ???"]
    launches = {
        "09-00-00": ["checkpoint: ???", "steps: 9000", "lr: 0.01"],
        "10-00-00": ["checkpoint: ???", "steps: 5000", "lr: 0.0003"],
        "11-00-00": ["checkpoint: final.pt", "steps: 10000000", "lr: 0.1"],
    }
    for time, own in launches.items():
        write(f"project/outputs/2024-10-14/{time}/.hydra/config.yaml", settings + own)
    return Path("project")


MAKERS = {
    "sample-factory": sample_factory,
    "dreamer-synthetic": dreamer,
    "dreamer-torch-synthetic": dreamer_torch,
    "drq-synthetic": drq,
    "tdmpc2-synthetic": tdmpc2,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or MAKERS:
        with common.scratch():
            common.publish(
                MAKERS[name](), common.FIXTURES / name, stand_ins=True, keep=lambda path: path.name != "git.diff"
            )
