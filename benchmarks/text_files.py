"""Synthetic runs whose results are CSV, logs, JSON and YAML."""

import json
from functools import cache
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.records import Floats, Ints
from benchmarks.totals import Rows

START = 1_700_000_000
GAMMA = 0.99
_ENVIRONMENTS = ("CartPole-v1", "Acrobot-v1", "LunarLander-v3", "Pendulum-v1", "Hopper-v5", "Ant-v5", "Walker2d-v5")
_ALGORITHMS = ("ppo", "a2c", "sac", "td3", "dqn")
_RATES = (0.0001, 0.0003, 0.0005, 0.001, 0.003, 0.01)
_EPOCH_COLUMNS = (
    "AverageEpRet StdEpRet MaxEpRet MinEpRet EpLen AverageVVals StdVVals MaxVVals MinVVals LossPi LossV DeltaLossPi "
    "DeltaLossV Entropy KL ClipFrac"
)


class _Episodes(NamedTuple):
    rewards: Floats
    lengths: Ints
    seconds: Floats


def monitors(run: Path, seed: int, points: int) -> Rows:
    """Stable-Baselines3 with four environments, each with its monitor file. Returns `totals.EPISODES`."""
    random = np.random.default_rng(seed)
    workers = [_monitor(run / f"{worker}.monitor.csv", seed, points // 4, random) for worker in range(4)]
    return _episode_totals(run, _Episodes(*map(np.concatenate, zip(*workers, strict=True))))


def joyrl(run: Path, seed: int, points: int) -> Rows:
    """JoyRL with one interactor. Returns `totals.EPISODES`."""
    episodes = _episodes(points, np.random.default_rng(seed), decimals=3)
    _write(run / "config.yaml", _settings("joyrl.yaml", seed=seed, episodes=points, rate=_RATES[seed % 6]))
    frame = pl.DataFrame(
        {
            "time": ((START + 60 * seed + episodes.seconds) * 1000).astype("datetime64[ms]"),
            "reward": [f"{reward:.3f}" for reward in episodes.rewards.tolist()],
            "length": episodes.lengths,
        }
    )
    line = pl.format(
        "{} - Log_Interactor_0 - INFO: - Interactor 0 finished episode {} with reward {} in {} steps, "
        "truncated: False, terminated: True\n",
        pl.col("time").dt.strftime("%Y-%m-%d %H:%M:%S"),
        pl.int_range(1, points + 1),
        "reward",
        "length",
    )
    _write(run / "logs/Interactor/Log_Interactor_0.txt", frame.select(line.str.join()).item())
    return _episode_totals(run, episodes)


def zoo(run: Path, seed: int, points: int) -> Rows:
    """RL Zoo: one monitor file and two files of settings, of 210 variants in turn. Returns `totals.EPISODES`."""
    environment, algorithm, rate = _ENVIRONMENTS[seed % 7], _ALGORITHMS[seed % 5], _RATES[seed % 6]
    episodes = _monitor(run / "0.monitor.csv", seed, points, np.random.default_rng(seed), environment)
    _write(
        run / environment / "args.yml", _settings("args.yml", algorithm=algorithm, environment=environment, seed=seed)
    )
    _write(run / environment / "config.yml", _settings("config.yml", rate=rate, steps=points * 250))
    return _episode_totals(run, episodes)


def small_run(run: Path, seed: int, points: int) -> Rows:
    """RL Zoo, JoyRL, Spinning Up and ML-Agents in turn. Returns `totals.REWARDS`."""
    if seed % 4 < 2:
        ((_, count, _, total),) = (joyrl if seed % 4 else zoo)(run, seed, points)
    else:
        rewards = _spinningup(run, seed, points // 2) if seed % 4 == 2 else _ml_agents(run, seed)
        count, total = len(rewards), rewards.sum().item()
    return [[run.name, GAMMA, count, total]]


def with_images(run: Path, seed: int, points: int) -> Rows:
    """A small RL Zoo run, with `points` empty images beside it. Returns `totals.EPISODES`."""
    (run / "frames").mkdir(parents=True)
    for number in range(points):
        (run / "frames" / f"{number:06}.png").touch()
    return zoo(run, seed, 100)


def shared_table(run: Path, seed: int, points: int) -> Rows:
    """One table of many runs of ten episodes, told apart by their seeds. Returns `totals.EPISODES`."""
    episodes, row = _episodes(points, np.random.default_rng(seed), decimals=3), np.arange(points)
    frame = pl.DataFrame(
        {"seed": row // 10, "episode": row % 10 + 1, "reward": episodes.rewards, "length": episodes.lengths}
    )
    names = {"algorithm": pl.lit(_ALGORITHMS[seed % 5]), "env": pl.lit(_ENVIRONMENTS[seed % 7])}
    _write(run / "sweep.csv", frame.with_columns(**names).write_csv())
    return _episode_totals(run, episodes)


def ml_agents_settings(name: str, seed: int, steps: int) -> str:
    return _settings("configuration.yaml", name=name, seed=seed, steps=steps, rate=_RATES[seed % 6])


def _spinningup(run: Path, seed: int, epochs: int) -> Floats:
    names = _EPOCH_COLUMNS.split()
    values = np.random.default_rng(seed).normal(100, 30, (len(names), epochs)).round(5)
    epoch = np.arange(epochs)
    counters = {"TotalEnvInteracts": 4000 * (epoch + 1), "Time": 2.5 * (epoch + 1)}
    frame = pl.DataFrame({"Epoch": epoch, **dict(zip(names, values, strict=True)), **counters})
    _write(run / "progress.txt", frame.write_csv(separator="\t"))
    _write(
        run / "config.json", _settings("config.json", name=run.name, seed=seed, epochs=epochs, rate=_RATES[seed % 6])
    )
    rewards: Floats = values[0]
    return rewards


def _ml_agents(run: Path, seed: int) -> Floats:
    """Without its event file, which a script of json, yaml and pandas could not read."""
    rewards = np.random.default_rng(seed).normal(80, 10, 5)
    checkpoints = [
        {
            "steps": steps,
            "file_path": f"results/{run.name}/Walker/Walker-{steps}.onnx",
            "reward": reward,
            "creation_time": START + 60 * seed + steps / 1000,
            "auxillary_file_paths": [f"results/{run.name}/Walker/Walker-{steps}.pt"],
        }
        for steps, reward in zip(range(100_000, 500_001, 100_000), rewards.tolist(), strict=True)
    ]
    final = checkpoints[-1] | {"file_path": f"results/{run.name}/Walker.onnx"}
    metadata = {"stats_format_version": "0.3.0", "mlagents_version": "1.1.0", "torch_version": "2.1.1"}
    status = {"Walker": {"checkpoints": checkpoints, "final_checkpoint": final}, "metadata": metadata}
    _write(run / "run_logs/training_status.json", json.dumps(status, indent=4))
    _write(run / "configuration.yaml", ml_agents_settings(run.name, seed, 500_000))
    return rewards


def _monitor(
    path: Path, seed: int, count: int, random: np.random.Generator, environment: str = _ENVIRONMENTS[2]
) -> _Episodes:
    episodes = _episodes(count, random, decimals=6)
    header = json.dumps({"t_start": START + 60 * seed + random.random() / 100, "env_id": environment})
    rows = pl.DataFrame(dict(zip("rlt", episodes, strict=True))).write_csv(line_terminator="\r\n")
    _write(path, f"#{header}\n{rows}")
    return episodes


def _episodes(count: int, random: np.random.Generator, decimals: int) -> _Episodes:
    lengths = random.integers(10, 491, count)
    rewards = random.normal(np.linspace(-100, 250, count), 40).round(decimals)
    return _Episodes(rewards, lengths, np.cumsum(lengths * random.uniform(0.9e-3, 1.1e-3, count)).round(6))


def _episode_totals(run: Path, episodes: _Episodes) -> Rows:
    return [[run.name, len(episodes.rewards), episodes.lengths.sum().item(), episodes.rewards.sum().item()]]


def _settings(template: str, /, **values: Any) -> str:
    return _template(template).substitute(values, gamma=GAMMA)


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / "settings" / f"{name}.in").read_text())


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
