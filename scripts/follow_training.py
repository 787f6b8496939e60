"""Follow a real Stable-Baselines3 training with `runlake schedule`, and compare the rows with a fresh ingest's.

A stock DuckDB client stays open throughout, and the schedule is killed in the middle of a tick and started again.
Run it with runlake's Python: python scripts/follow_training.py PYTHON_WITH_SB3
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb

import runlake
from runlake.warehouse.schema.tables import TABLES
from runlake.warehouse.snapshot.store import Warehouse

# It is slowed down until the file `hurry` exists, so that it outlasts the restart on a machine of any speed.
TRAINING = """
import os, time, torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure

class Pace(BaseCallback):
    def _on_step(self):
        if not os.path.exists("hurry"):
            time.sleep(0.05 if self.num_timesteps < 16_000 else 1)
        return True

torch.set_num_threads(1)
run = "results/cartpole"
model = PPO("MlpPolicy", make_vec_env("CartPole-v1", n_envs=2, seed=1, monitor_dir=run), n_steps=128, seed=1)
model.set_logger(configure(run, ["csv", "tensorboard"]))
evaluate = EvalCallback(
    make_vec_env("CartPole-v1", seed=2), eval_freq=500, n_eval_episodes=3, log_path=run, best_model_save_path=run,
    verbose=0,
)
model.learn(20_480, callback=[Pace(), evaluate, CheckpointCallback(save_freq=500, save_path=run)])
model.save(run + "/final_model")
model.logger.close()
model.env.close()
"""


@contextmanager
def started(words: list[str], folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(words, cwd=folder, env=os.environ | {"PREFECT_API_URL": ""}) as process:
        try:
            yield process
        finally:
            process.terminate()


def ask(warehouse: Path, query: str) -> list[Any]:
    with runlake.connect(warehouse) as connection:
        return connection.execute(query).fetchall()


def rows(warehouse: Path, table: str) -> list[str]:
    return sorted(map(repr, ask(warehouse, f"select columns(lambda name: name <> 'ingest_id') from {table}")))


def follow(python: str, folder: Path) -> bool:
    followed, fresh, config = folder / "followed", folder / "fresh", folder / "runlake.toml"
    (folder / "results").mkdir()
    config.write_text("live_minutes = 0.5\ngrace_minutes = 0\n")  # so only being open protects the client's snapshot
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    schedule = [sys.executable, "-m", "runlake", "schedule", "results", "--every", "10s", "--port", str(port)]
    schedule += ["-w", str(followed), "--config", str(config)]

    def wait_for(what: str, condition: Callable[[], object]) -> None:
        print(f"-- waiting for {what}", flush=True)
        deadline = time.monotonic() + 1800
        while not condition():
            if time.monotonic() > deadline or scheduler.poll() is not None or training.poll():
                sys.exit(f"Gave up waiting for {what}.")
            time.sleep(0.02)

    def published() -> int:
        snapshot = Warehouse(followed).latest()
        return int(snapshot.id.partition("-")[0]) if snapshot else 0

    def wait_for_snapshots(count: int) -> None:
        goal = published() + count
        wait_for(f"snapshot {goal}", lambda: published() >= goal)

    with ExitStack() as stack:
        training = stack.enter_context(started([python, "-c", TRAINING], folder))
        scheduler = stack.enter_context(started(schedule, folder))
        wait_for("the first episodes", lambda: published() and ask(followed, "from episodes limit 1"))
        wait_for("the end of that ingest", lambda: not (followed / "writer.txt").exists())
        client = stack.enter_context(duckdb.connect(followed / "current" / "runlake.duckdb", read_only=True))
        question = "select count(*), sum(reward), any_value(status) from episodes join runs using (run_id)"
        seen = client.execute(question).fetchall()
        print(f"-- the open client sees {seen}", flush=True)
        wait_for_snapshots(2)

        wait_for("a tick to hold the writer's lock", (followed / "writer.txt").exists)
        scheduler.kill()
        print("-- killed the schedule", flush=True)
        scheduler = stack.enter_context(started(schedule, folder))
        wait_for_snapshots(2)
        if training.poll() is not None:
            sys.exit("The training ended before the schedule was back.")

        (folder / "hurry").touch()
        if training.wait():
            sys.exit("The training failed.")
        quiet_at = max(file.stat().st_mtime for file in (folder / "results").rglob("*")) + 30
        wait_for("the files to be quiet", lambda: time.time() > quiet_at)
        log = followed.with_name("followed-prefect") / "schedule.log"
        ticks = log.read_text(encoding="utf-8").count(" Runs: ")
        wait_for("two more ticks", lambda: log.read_text(encoding="utf-8").count(" Runs: ") >= ticks + 2)
        faults = [] if client.execute(question).fetchall() == seen else ["the open client's answer changed"]

    runlake.ingest(folder / "results", fresh, config=config)
    for table in (name for name in TABLES if name != "ingests"):
        got, expected = rows(followed, table), rows(fresh, table)
        print(f"{table}: {len(got)} rows followed, {len(expected)} fresh, {'equal' if got == expected else 'UNEQUAL'}")
        if got != expected:
            faults.append(f"{table} differs: {sorted(set(got) ^ set(expected))[:4]}")
        elif not got and table in ("runs", "episodes", "evaluations", "checkpoints", "metrics"):
            faults.append(f"{table} is empty")
    print(f"{published()} snapshots; at the end {ask(followed, 'select name, status, total_steps from runs')}")
    print(*faults or ["The followed warehouse has exactly the rows of a fresh ingest."], sep="\n")
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of an environment with stable-baselines3 and tensorboard")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder, and leave it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=not arguments.keep)
        sys.exit(0 if follow(os.path.abspath(arguments.python), folder) else 1)


if __name__ == "__main__":
    main()
