"""DrQ-v2: `train.csv` with a row for each episode, `eval.csv`, and Hydra's settings. Steps are frames."""

import polars as pl

from runlake.transforms.kit.control_tasks import control_task
from runlake.transforms.kit.folder_reader import FactKeys, FolderReader, SettingsFile
from runlake.transforms.kit.phase_tables import PhaseTables
from runlake.transforms.kit.settings import setting_count, setting_name, whole_number, whole_numbers
from runlake.transforms.kit.status import status_from
from runlake.transforms.kit.table_log import TableLog
from runlake.transforms.kit.tags import Episodes, Evaluations, Tags
from runlake.transforms.model.reader import BulkFolder, Claim
from runlake.transforms.model.run import Rows, Run

_REWARD, _LENGTH = "train/episode_reward", "train/episode_length"


class DrqReader(FolderReader[TableLog]):
    name = "drq"
    looks_for = "train.csv or eval.csv with frame, step and episode_reward"
    log = PhaseTables(
        step=["frame"],
        signatures=[("episode", "episode_length", "episode_reward", "frame", "step", "total_time")],
        steps_repeat=False,
        elapsed="total_time",
        fingerprint=["episode_reward", "total_time"],
    )
    tags = Tags(
        step_units={".*": "env_step"},
        episodes=[Episodes(_REWARD, _LENGTH)],
        evaluations=[Evaluations("eval/episode_reward", episode_count_setting="num_eval_episodes")],
    )
    settings_files = (SettingsFile(".hydra/config.yaml"),)
    references = True
    incidental = r"experiment|save_\w+|(agent\.)?use_(tb|wandb)|replay_buffer_num_workers"
    essential = ("task_name",)
    facts = FactKeys(
        environment=["task_name", "task"], experiment=["experiment"], seed=["seed"], step_budget=["num_train_frames"]
    )
    checkpoints = r"snapshot\.pt"
    other_files = r"tb/[^/]*tfevents[^/]*"  # they repeat the tables
    bulk_folders = (BulkFolder("buffer|eval_video|train_video", beside=r"eval\.csv"),)

    def complete(self, run: Run, log: TableLog, claim: Claim) -> None:
        run.may_continue_another = False
        run.action_repeat = setting_count(run, "action_repeat") or _frames_in_a_step(log)
        if agent := setting_name(run, "agent._target_"):
            name = agent.rpartition(".")[2].removesuffix("Agent")
            run.algorithm = "DrQ-v2" if name == "DrQV2" else name or None
        run.infer("environment", control_task(claim.name))
        if run.episodes and log.find("train/episode"):
            frame, constants = run.episodes[0]
            numbers = whole_numbers(log.beside(_REWARD, "train/episode"))
            run.episodes = [Rows(frame.hstack([numbers.alias("logged_episode")]), constants)]
        # An episode is written when the next begins, so the last one never is.
        longest = log.extent(log.column(_LENGTH))[1] if log.find(_LENGTH) else None
        run.status = status_from(run.total_steps, run.step_budget, unlogged=longest or 0)


def _frames_in_a_step(log: TableLog) -> int | None:
    """Each row has both counts: `frame`, which is the log's step, and `step`, which counts decisions."""
    tag = log.find("train/step", "eval/step")
    points = log.series(tag).filter(pl.col("value") > 0) if tag else pl.DataFrame()
    return whole_number((points["step"] / points["value"]).median()) or None if points.height else None


READER = DrqReader()
