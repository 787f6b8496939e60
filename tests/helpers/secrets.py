"""Runs whose settings hold made-up secrets, and a search for those in every file of a folder."""

import gzip
import json
import zlib

import polars as pl

from helpers.events import START, EventFile

FAKE = "fake-secret"


def write_runs(results, seed):
    """Write one repeat each of six experiments. Only the first names its algorithm and environment."""
    secret, start = f"{FAKE}-{seed}", START + 1000 * seed
    settings = {"wandb_api_key": secret, "db": f"postgresql://me:{secret}@db/study", "max_tokens": 512, "seed": seed}
    for script in ("ppo", "mine"):
        rows = "".join(f"\n|{key}|{value}|" for key, value in settings.items())
        table = f"|param|value|\n|-|-|\n|exp_name|{script}|\n|env_id|CartPole-v1|{rows}"
        events = EventFile(start).text("hyperparameters/text_summary", table)
        events.scalars("charts/episodic_return", {10: seed, 20: len(script)})
        events.write(results / f"CartPole-v1__{script}__{seed}__{start}")
    for experiment in ("wide", "narrow"):
        events = EventFile(start + len(experiment)).hparams(settings).text("command", f"train --hub-token {secret}")
        events.scalars("loss", {1: seed}).write(results / experiment / f"run{seed}")

    trial = results / f"sweep_seed{seed}" / f"PPO_Maze_0123{seed}_00000_0_2024-01-0{seed}_10-00-00"
    trial.mkdir(parents=True)
    result = {"episode_reward_mean": seed, "timesteps_total": 100, "training_iteration": 1, "timestamp": start}
    result |= {"done": True, "time_this_iter_s": 1.0, "time_total_s": 1.0}
    config = {"env": f"https://me:{secret}@sim/maze", "hooks": [{"name": "hub", "hub_token": secret}]}
    (trial / "result.json").write_text(json.dumps(result | {"config": config}) + "\n")

    folder = results / f"trial_s{seed}"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(settings))
    rows = f"0\t{seed}\t4000\t1\t1\n1\t2\t8000\t2\tpassword={secret}\n2\t3\t12000\t3\t1\n"
    (folder / "progress.txt").write_text(f"Epoch\tAverageEpRet\tTotalEnvInteracts\tTime\tEpLen\n{rows}")


def files_with_secrets(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if FAKE.encode() in _content(path))


def _content(path):
    data = path.read_bytes() if path.is_file() else b""
    if data.startswith(b"PAR1"):
        return data + repr(pl.read_parquet(data).rows()).encode()
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    return zlib.decompress(data) if path.suffix == ".z" else data
