"""Write the fixtures of MLflow, Sacred and Hydra: made-up numbers, saved by the real libraries."""

import getpass
import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import common

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true", MLFLOW_ALLOW_FILE_STORE="true")
# The libraries ask for the user's name, and tests search for this one.
getpass.getuser = lambda: "user"

HYDRA_CONFIG = """\
algo: dqn
env: {id: CartPole-v1}
seed: 0
gamma: 0.99
agent: {lr: 0.1, discount: '${gamma}'}
label: ${algo}-${seed}
out: ${hydra:runtime.output_dir}
"""
HYDRA_SCRIPT = """\
import hydra

@hydra.main(version_base="1.3", config_path=".", config_name="config")
def main(cfg):
    with open(f"{cfg.out}/train.csv", "w") as log:
        print("episode,reward", file=log)
        for episode in range(5):
            print(f"{episode},{10 * cfg.seed + episode + cfg.agent.lr}", file=log)

main()
"""


def make_hydra() -> None:
    Path("config.yaml").write_text(HYDRA_CONFIG)
    Path("train.py").write_text(HYDRA_SCRIPT)
    sweep = ["--multirun", "hydra.sweep.dir=multirun", "seed=1,2", "agent.lr=0.25,0.5"]
    subprocess.run([sys.executable, "train.py", *sweep], check=True)
    common.publish(
        Path("multirun"), common.FIXTURES / "hydra", stand_ins=False, keep=lambda path: path.suffix != ".log"
    )


def make_sacred() -> None:
    """Log as EPyMARL's logger does: each point to `info`, and to `log_scalar`."""
    import numpy as np
    from sacred import Experiment
    from sacred.observers import FileStorageObserver

    for seed in (1, 2):
        experiment = Experiment("pymarl", save_git_info=False)
        experiment.observers.append(FileStorageObserver("results/sacred/qmix/3m", copy_sources=False))
        experiment.add_config(
            name="qmix", env="sc2", env_args={"map_name": "3m", "seed": None}, lr=0.0005, t_max=400, test_nepisode=8
        )

        @experiment.main
        def main(_run, seed):  # type: ignore[no-untyped-def]
            for step in range(100, 500, 100):
                stats = {"return_mean": np.float64(seed + step / 100), "loss": 100 / step}
                if step % 200 == 0:
                    stats |= {"test_return_mean": np.float64(seed + step / 50), "test_return_std": np.float64(0.5)}
                for tag, value in stats.items():
                    _run.info.setdefault(f"{tag}_T", []).append(step)
                    _run.info.setdefault(tag, []).append(value)
                    _run.log_scalar(tag, value, step)

        experiment.run(config_updates={"seed": seed})
    for path in Path("results").rglob("run.json"):
        record = json.loads(path.read_text())
        record["host"] |= {"cpu": "cpu", "os": ["Linux"]}
        path.write_text(json.dumps(record, indent=2, sort_keys=True))
    common.publish(Path("results"), common.FIXTURES / "sacred", stand_ins=False)


def log_to_mlflow(uri: str, first_seed: int) -> None:
    import mlflow

    mlflow.set_tracking_uri(uri)
    mlflow.set_experiment("cartpole")
    for seed, name in enumerate(("first", "second", "failed", "deleted"), first_seed):
        run = mlflow.start_run(run_name=name, tags={"mlflow.source.name": "/home/user/project/train.py"})
        mlflow.log_params({"algo": "dqn", "env_id": "CartPole-v1", "seed": seed, "optim/lr": 1e-05, "clip": None})
        for episode, loss in enumerate((0.5, math.nan, math.inf, 0.25), 1):
            mlflow.log_metric("charts/episodic_return", 100 * seed + episode, step=10 * episode)
            mlflow.log_metric("td error", loss, step=10 * episode)
        mlflow.end_run("FAILED" if name == "failed" else "FINISHED")
        if name == "deleted":
            mlflow.delete_run(run.info.run_id)


def make_mlflow() -> None:
    log_to_mlflow(Path("mlruns").resolve().as_uri(), 1)
    common.publish(Path("mlruns"), common.FIXTURES / "mlflow-files", stand_ins=False)
    shutil.rmtree("mlruns")

    log_to_mlflow("sqlite:///mlflow.db", 11)
    Path("small").mkdir()
    with closing(sqlite3.connect("mlflow.db", isolation_level=None)) as database:
        for table, column in (("runs", "artifact_uri"), ("experiments", "artifact_location")):
            database.execute(f"update {table} set {column} = replace({column}, ?, '/home/user/project')", [os.getcwd()])
        # Dozens of empty tables would take most of the file.
        for (table,) in database.execute("select name from sqlite_master where type = 'table'").fetchall():
            if not database.execute(f"select count(*) from {table}").fetchone()[0]:
                database.execute(f"drop table {table}")
        database.execute("pragma page_size = 1024")
        database.execute("vacuum into 'small/mlflow.db'")
    common.publish(Path("small"), common.FIXTURES / "mlflow-sqlite", stand_ins=False)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("hydra", "sacred", "mlflow"):
        with common.scratch():
            {"hydra": make_hydra, "sacred": make_sacred, "mlflow": make_mlflow}[name]()
