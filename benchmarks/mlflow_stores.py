"""MLflow's two stores, each with ten runs of ten of Stable-Baselines3's tags."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.totals import Rows

QUERY = """
    select r.name, m.tag, count(*), sum(m.step)::bigint, sum(m.value)
    from metrics m join runs r using (run_id) group by all
"""
_RUNS = 10
_TAGS = (
    *("rollout/ep_rew_mean", "rollout/ep_len_mean", "time/fps", "train/approx_kl", "train/clip_fraction"),
    *("train/entropy_loss", "train/explained_variance", "train/loss", "train/learning_rate", "train/value_loss"),
)
_START = 1_700_000_000_000


class _MadeUpRun(NamedTuple):
    id: str
    name: str
    params: dict[str, str]
    times: list[int]
    steps: list[int]
    values: dict[str, list[float]]

    @property
    def totals(self) -> Rows:
        return [[self.name, tag, len(self.steps), sum(self.steps), sum(values)] for tag, values in self.values.items()]


def mlflow_files(folder: Path, seed: int, points: int) -> Rows:
    experiment, rows = folder / "1", []
    common = "experiment_id: '1'\nlifecycle_stage: active\n"
    files = {experiment / "meta.yaml": f"{common}name: benchmark\nartifact_location: none\n"}
    for run in _runs(seed, points):
        place = experiment / run.id
        (place / "artifacts").mkdir(parents=True)
        files[place / "meta.yaml"] = (
            f"{common}run_id: {run.id}\nrun_name: {run.name}\nuser_id: user\nartifact_uri: none\nstatus: 3\n"
            f"start_time: {run.times[0]}\nend_time: {run.times[-1]}\n"
        )
        files |= {place / "params" / key: value for key, value in run.params.items()}
        for tag, values in run.values.items():
            files[place / "metrics" / tag] = "".join(map("{} {} {}\n".format, run.times, values, run.steps))
        rows += run.totals
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return rows


def fill_database(empty: Path, folder: Path, seed: int, points: int) -> Rows:
    """`empty` is a database that MLflow made, since its client wants every table of its own release."""
    folder.mkdir(parents=True)
    rows = []
    with closing(sqlite3.connect(shutil.copy(empty, folder / "mlflow.db"))) as database, database:
        for run in _runs(seed, points):
            database.execute(
                "insert into runs"
                " (run_uuid, name, start_time, end_time, user_id, status, lifecycle_stage, experiment_id)"
                " values (?, ?, ?, ?, 'user', 'FINISHED', 'active', 0)",
                (run.id, run.name, run.times[0], run.times[-1]),
            )
            params = [(run.id, key, value) for key, value in run.params.items()]
            database.executemany("insert into params (run_uuid, key, value) values (?, ?, ?)", params)
            logged = [
                (run.id, tag, values[at], time, step)
                for at, (time, step) in enumerate(zip(run.times, run.steps, strict=True))
                for tag, values in run.values.items()
            ]
            for table, part in (("metrics", logged), ("latest_metrics", logged[-len(_TAGS) :])):
                columns = "run_uuid, key, value, timestamp, step, is_nan"
                database.executemany(f"insert into {table} ({columns}) values (?, ?, ?, ?, ?, 0)", part)
            rows += run.totals
    return rows


def _runs(seed: int, points: int) -> Iterator[_MadeUpRun]:
    dice = np.random.default_rng(seed)
    updates = np.arange(1, max(points // (_RUNS * len(_TAGS)), 1) + 1)
    for number in range(_RUNS):
        yield _MadeUpRun(
            f"a{dice.bytes(16).hex()[1:]}",
            f"run{number}",
            {"algo": "ppo", "env_id": "CartPole-v1", "seed": str(number), "gamma": "0.99"},
            (_START + number * 10**8 + updates * 1500).tolist(),
            (updates * 2048).tolist(),
            {tag: dice.normal(100, 30, len(updates)).tolist() for tag in _TAGS},
        )
