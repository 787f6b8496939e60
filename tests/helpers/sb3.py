"""Small files in the formats of Stable-Baselines3, with chosen values."""

import json
import zipfile

import numpy as np

from helpers.events import START, EventFile


def monitor(path, rows, start=START, env="CartPole-v1", columns="r,l,t"):
    """Write a monitor file. A row is a tuple of values, or a line as it is."""
    lines = [row if isinstance(row, str) else ",".join(map(str, row)) for row in rows]
    header = json.dumps({"t_start": float(start), "env_id": env})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((f"#{header}\n" + "".join(f"{line}\r\n" for line in [columns, *lines])).encode())
    return path


def even_episodes(count, length=100, reward=1.0):
    """Rows of episodes that take a second each."""
    return [(reward, length, float(second)) for second in range(1, count + 1)]


def evaluations(path, rounds):
    """Write evaluations.npz from each round's rewards by step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    results = list(rounds.values())
    np.savez(path, timesteps=list(rounds), results=results, ep_lengths=np.ones_like(results))


def model(path, steps, budget=None, start=START + 0.5, **data):
    data |= {"num_timesteps": steps, "_total_timesteps": budget or steps, "start_time": int(start * 1e9)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", json.dumps({"_current_progress_remaining": 0.0, **data}))
        archive.writestr("policy.pth", b"never read")


def board(folder, rewards, start=START, evaluated=()):
    """Write an event file from the mean rewards and the evaluations by step."""
    events = EventFile(start).scalars("rollout/ep_rew_mean", rewards)
    return events.scalars("eval/mean_reward", dict(evaluated)).write(folder)


def zoo_settings(folder, config=None, **arguments):
    """Write args.yml and config.yml as RL Zoo does: lists of pairs under a Python tag."""
    arguments = {"algo": "ppo", "env": "CartPole-v1", "n_timesteps": -1, "seed": 1, "trained_agent": ""} | arguments
    place = folder / arguments["env"].replace("/", "-")
    place.mkdir(parents=True, exist_ok=True)
    for name, values in (("args.yml", arguments), ("config.yml", {"n_timesteps": 1000.0} | (config or {}))):
        pairs = "".join(f"  - {json.dumps(pair)}\n" for pair in values.items())
        (place / name).write_text(f"!!python/object/apply:collections.OrderedDict\n- {pairs[2:]}")
