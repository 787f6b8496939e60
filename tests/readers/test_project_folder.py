"""A project's own files often have the names that trainers use."""

from helpers.formats import LFS_POINTER
from helpers.lake import TRAINERS, read

FILES = {
    "FORMAT.md": "# Log format\n\n```csv\nepisode,reward\n1,10\n2,12\n```\n\nMore text.\n",
    "config.json": '{"a": 1}\n',
    "config.yaml": "a: 1\n",
    "progress.txt": "done: step 1\n",
    "training_status.json": '{"status": "ok"}\n',
    "data/rewards.csv": "id,name,reward\n1,a,5\n",
    "logs/log.txt": "2024-01-01 10:00:00 - app - INFO - started\n",
    "logs/monitor.csv": "time,cpu\n1,2\n",
    "logs/progress.csv": "epoch,loss,accuracy\n1,0.5,0.9\n",
    "results/params.json": '{"lr": 0.9}\n',
    "results/result.json": '{"accuracy": 0.9}\n',
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_they_give_no_run_and_no_problem(tmp_path):
    write(tmp_path, FILES | {"log.jsonl": (TRAINERS / "csv-synthetic/means.jsonl").read_text()})
    lake = read(tmp_path)
    assert (lake["runs"]["path"].to_list(), lake["problems"].height) == (["log.jsonl"], 0)


def test_unreadable_files_with_those_names_are_runs(tmp_path):
    write(tmp_path, {"a/monitor.csv": LFS_POINTER, "b/monitor.csv": "", "c/training_status.json": '{"Ball": {"che'})
    lake = read(tmp_path)
    assert lake["runs"].sort("path")["framework"].to_list() == ["sb3", "sb3", "ml-agents"]
    assert lake["problems"].sort("path")["code"].to_list() == ["lfs_pointer", "cut_off"]


def test_a_pointer_in_place_of_a_table_of_rewards_is_reported(tmp_path):
    write(tmp_path, {"a/episode_rewards.csv": LFS_POINTER, "data/train.csv": LFS_POINTER})
    lake = read(tmp_path)
    assert lake["runs"]["path"].to_list() == ["a/episode_rewards.csv"]
    assert lake["problems"]["code"].to_list() == ["lfs_pointer"]
