"""JoyRL's task folders and lone logs, through the real ingest."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from helpers.events import EventFile
from helpers.joyrl import (
    EPISODE_LINES,
    START,
    TASK,
    attributes,
    columns,
    config,
    episode_lines,
    log_text,
    table,
    tables,
    write,
)
from helpers.lake import CORPUS, DATA, needs_corpus, read

EPISODES = [(10.25, 10), (-3.5, 20), (200.0, 70)]
CLASSIC = ["Start training!", *episode_lines("classic", EPISODES)]
START_AS_UTC = START.replace(tzinfo=UTC).timestamp()


def read_task(tmp_path, files, name=TASK, **options):
    write(tmp_path / name, files)
    return read(tmp_path, **options)


def by_run(lake, table_name, *names):
    joined = lake[table_name].join(lake["runs"].select("run_id", run="name"), on="run_id", maintain_order="left")
    return {run: columns(rows, *names) for (run,), rows in joined.partition_by("run", as_dict=True).items()}


def the_run(lake, *names):
    (row,) = columns(lake["runs"], *names)
    return row


@pytest.mark.parametrize("many_rows", [0, 4096], ids=["as a long log", "as a short one"])
@pytest.mark.parametrize("second", ["bare", "steps first"])
def test_a_log_whose_lines_differ_in_the_order_of_their_numbers(tmp_path, monkeypatch, second, many_rows):
    monkeypatch.setattr("runlake.transforms.readers.joyrl.records._MANY_ROWS", many_rows)
    lines = episode_lines("classic", EPISODES)
    lines[1] = episode_lines(second, EPISODES)[1]
    lake = read_task(tmp_path, {"logs/log.txt": log_text(["Start training!", *lines])})
    assert columns(lake["episodes"], "reward", "length") == EPISODES


def test_every_dialect_gives_the_same_episodes_from_a_lone_file_of_any_name(tmp_path):
    logs = {name: log_text(["Start training!", *episode_lines(name, EPISODES)], "SimpleLog") for name in EPISODE_LINES}
    lake = read(write(tmp_path, {f"{name}.out": text for name, text in logs.items()}))
    want = [(10.25, 10, 10, False, 1.0), (-3.5, 20, 30, False, 2.0), (200.0, 70, 100, False, 3.0)]
    found = by_run(lake, "episodes", "reward", "length", "env_step", "env_step_estimated", "elapsed_seconds")
    assert found == {f"{name}.out": want for name in EPISODE_LINES}
    assert columns(lake["metrics"], "tag", "step", "value") == [("Epislon", step, 0.4) for step in (1, 2, 3)]
    assert lake["problems"].is_empty()


def test_the_csv_adds_digits_lengths_and_missing_episodes_and_counts_each_once(tmp_path):
    log = log_text(["Episode: 1/3, Reward: 1.23: Epislon: 0.9", "Episode: 2/3, Reward: -7.7"])
    csv = "episodes,rewards,steps\n0,1.23456789,5\n1,-7.654321,6\n2,3.0,7\n"
    lake = read_task(tmp_path, {"logs/log.txt": log, "results/res.csv": csv})
    assert columns(lake["episodes"], "logged_episode", "reward", "env_step", "elapsed_seconds") == [
        (1, 1.23456789, 5, 0.0),
        (2, -7.654321, 11, 1.0),
        (3, 3.0, 18, None),
    ]
    assert lake["problems"].is_empty()


@pytest.mark.parametrize("row", ["1,-3.51,20", "1,-3.5,21", "1,nan,20"])
def test_a_csv_that_disagrees_is_reported_and_the_log_is_kept(tmp_path, row):
    csv = f"episodes,rewards,steps\n0,10.2501,10\n{row}\n2,200.0,70\n"
    lake = read_task(tmp_path, {"logs/log.txt": log_text(CLASSIC), "results/res.csv": csv})
    assert columns(lake["episodes"], "reward", "length") == [(10.2501, 10), (-3.5, 20), (200.0, 70)]
    assert columns(lake["problems"], "path", "code") == [(f"{TASK}/results/res.csv", "disagreement")]


def test_any_one_file_is_enough(tmp_path):
    write(tmp_path / f"{TASK}-log", {"logs/log{}.txt": log_text(CLASSIC)})
    write(tmp_path / "renamed", {"results/res.csv": "episodes,rewards,steps\n0,10.25,10\n1,-3.5,20\n2,200.0,70\n"})
    events = EventFile()
    for step, (reward, length) in enumerate(EPISODES, 1):
        events.scalar("train_ep_reward", step, reward).scalar("train_ep_step", step, length)
    events.write(tmp_path / f"{TASK}-events" / "tb_logs")
    write(tmp_path / f"{TASK}-config", {"config.yaml": config()})
    write(tmp_path / f"{TASK}-weights", {"models/best": ""})
    lake = read(tmp_path)
    want = [(1, 10.25, 10), (2, -3.5, 30), (3, 200.0, 100)]
    assert by_run(lake, "episodes", "logged_episode", "reward", "env_step") == dict.fromkeys(
        (f"{TASK}-log", "renamed", f"{TASK}-events"), want
    )
    assert dict(columns(lake["runs"], "name", "status")) == {
        f"{TASK}-log": "stopped",
        "renamed": "finished",
        f"{TASK}-events": "unknown",
        f"{TASK}-config": "empty",
    }
    assert set(lake["runs"]["framework"]) == {"joyrl"}


@pytest.mark.slow
def test_settings_are_the_same_from_the_yaml_and_from_every_kind_of_table(tmp_path):
    settings = config()
    flat = {name: value for section in settings.values() for name, value in section.items()}
    typed = log_text([*tables(settings), *CLASSIC])
    pasted = " ".join(word for word in typed.split() if word != "<class" and not word.endswith("'>")) + "\n"
    write(tmp_path, {"typed.txt": typed, "text.txt": log_text(tables(settings, True)), "pasted.txt": pasted})
    write(tmp_path / TASK, {"config.yaml": settings})
    write(tmp_path / "both", {"config.yaml": settings, "logs/log.txt": log_text(table("Hyperparameters:", flat))})
    write(tmp_path, {"other seed.txt": log_text(tables(config(seed=8, device="cuda", task_dir="/x")))})
    write(tmp_path, {"other cap.txt": log_text(tables(config(max_step=500)))})
    lake = read(tmp_path)
    found = by_run(lake, "configs", "key", "value", "value_type")
    assert all(set(found[name]) == set(found[TASK]) for name in ("typed.txt", "text.txt", "pasted.txt", "both"))
    assert {("algo_cfg.lr", "1e-05", "float"), ("general_cfg.load_checkpoint", "false", "bool")} < set(found[TASK])
    ids = dict(columns(lake["runs"], "name", "config_id"))
    assert ids.pop("other cap.txt") not in ids.values()
    assert len(set(ids.values())) == 1
    assert set(columns(lake["runs"], "algorithm", "environment", "seed", "episode_cap")) == {
        ("DQN", "CartPole-v1", *varied) for varied in ((7, 200), (8, 200), (7, 500))
    }


def test_the_single_table_of_old_logs_is_sorted_into_sections(tmp_path):
    settings = {"general_cfg": {"env_name": "Taxi-v3", "seed": 0, "max_steps": -1}, "algo_cfg": {"best_reward": 0.5}}
    log = log_text(table("Hyperparameters:", settings["general_cfg"] | settings["algo_cfg"] | {"res_dir": "/a b"}))
    write(tmp_path / TASK, {"config.yaml": settings, "logs/log.txt": log})
    lake = read(write(tmp_path, {"lone.txt": log}))
    first, second = columns(lake["runs"], "config_id", "environment", "seed", "episode_cap")
    assert first == second == (first[0], "Taxi-v3", None, None)
    assert first[0] is not None
    assert lake["problems"].is_empty()


def test_sampled_episodes_of_several_interactors_are_merged_and_scaled(tmp_path):
    line = "Interactor {} finished episode {} with reward {:.3f} in {} steps, truncated: False, terminated: True".format
    tester = [(25, "online_eval step: 500, online_eval_steps:34.5 online_eval_reward: 34.000")]
    second = log_text([(20, line(1, 20, 2, 6))], "Log_Interactor_1")
    files = {
        "logs/Trainer/Log_Trainer.txt": log_text(tables(config(interact_summary_fre=10, max_episode=30), True)),
        "logs/Interactor/Log_Interactor_0.txt": log_text([(10, line(0, 10, 1, 5)), (30, line(0, 30, 3, 7))]),
        "logs/Interactor/Log_Interactor_1.txt": second,
        "logs/Interactor/Log_Interactor_1 copy.txt": second,
        "logs/OnlineTester/Log_OnlineTester.txt": log_text(tester),
        "results/learner.csv": "learner_step,loss_0\n100,0.5\n",
        "models/model_meta.yaml": {"OnlineTester": {"best_model_step": 500}},
        **dict.fromkeys(("models/500", "models/1000", "models/best"), ""),
    }
    lake = read_task(tmp_path, files)
    assert columns(lake["episodes"], "worker", "length", "env_step", "env_step_estimated") == [
        (0, 5, 50, True),
        (1, 6, 110, True),
        (0, 7, 180, True),
    ]
    assert the_run(lake, "total_steps", "total_steps_estimated", "status") == (180, True, "finished")
    assert columns(lake["evaluations"], "step", "step_unit", "env_step", "env_step_estimated") == [
        (500, "update", 110, True)
    ]
    assert columns(lake["checkpoints"], "step", "reward", "path") == [
        (500, 34.0, f"{TASK}/models/500"),
        (1000, None, f"{TASK}/models/1000"),
    ]
    assert "models/best" in lake["checkpoints"]["other_paths"][0]
    assert set(columns(lake["metrics"], "tag", "step", "value")) == {
        ("online_eval_steps", 500, 34.5),
        ("train_loss_0", 100, 0.5),
    }


@pytest.mark.parametrize(("who", "indexes"), [("Worker", [0, 0, 2, 1]), ("Interactor", [1, 3, 3, 4])])
def test_repeated_and_unordered_indexes_are_real_episodes(tmp_path, who, indexes):
    lines = [f"{who} {at % 2} finished episode {i} with reward {at}.000 in 5 steps" for at, i in enumerate(indexes)]
    csv = "interact_step,reward,step\n" + "".join(f"{indexes[at]},{at}.0001,5\n" for at in (0, 2, 1, 3))
    lake = read_task(tmp_path, {"logs/log.txt": log_text(lines), "results/interact.csv": csv})
    assert columns(lake["episodes"], "logged_episode", "reward", "env_step", "env_step_estimated") == [
        (index, float(f"{at}.0001"), 5 * at + 5, False) for at, index in enumerate(indexes)
    ]
    assert lake["problems"].is_empty()


def test_a_best_line_is_a_save_and_no_second_evaluation(tmp_path):
    first, second, third = episode_lines("worker", EPISODES)
    saved = "learner 0 for current update step obtain a better online_eval_reward: {:.3f}, save the best model!".format
    scored = "learner id: 0, update_step: {}, online_eval_reward: {:.3f}".format
    lines = [first, scored(500, 9), saved(9), second, scored(1000, 50), third, saved(50), scored(1500, 50)]
    lines += ["obs_space: Box([0. 1.\n 2.], float32), n_actions: Discrete(2)"]
    lines += ["Finish training! total time consumed: 12.34s"]
    lake = read(write(tmp_path, {"pasted.txt": log_text(lines, "RayLog").strip().replace(" ", "\xa0")}))
    assert columns(lake["evaluations"], "step", "env_step", "env_step_estimated", "best_only") == [
        (500, 10, True, False),
        (1000, 30, True, False),
        (1500, 100, True, False),
    ]
    assert columns(lake["checkpoints"], "step", "reward", "file_exists") == [(500, 9.0, None), (1000, 50.0, None)]
    assert attributes(lake, "space") == {"observation": "Box([0. 1. 2.], float32)", "action": "Discrete(2)"}
    assert the_run(lake, "status", "duration_seconds") == ("finished", 12.34)


def test_classic_weights_belong_to_the_last_best_line(tmp_path):
    best = "Current episode {} has the best eval reward: 44.200".format
    log = log_text([*CLASSIC[:2], best(1), CLASSIC[2], best(2), CLASSIC[3]])
    lake = read_task(tmp_path, {"logs/log.txt": log, "modelsQ_table.pkl": ""})
    assert columns(lake["evaluations"], "step", "step_unit", "env_step", "env_step_estimated", "best_only") == [
        (1, "episode", 10, False, True),
        (2, "episode", 30, False, True),
    ]
    assert columns(lake["checkpoints"], "step", "path", "file_exists") == [
        (1, None, False),
        (2, f"{TASK}/modelsQ_table.pkl", True),
    ]


def test_a_vector_reward_is_null_with_its_parts_in_metrics(tmp_path):
    log = log_text(["Episode: 1/2, Reward: 2.500, -9.000, Step: 9", "Episode: 2/2, Reward: 0.700,-1.000, Step: 1"])
    csv = "episodes,rewards,steps\n0,[ 2.5001 -9. ],9\n1,[ 0.7 -1. ],1\n"
    lake = read_task(tmp_path, {"logs/log.txt": log, "results/res.csv": csv})
    assert columns(lake["episodes"], "reward", "length") == [(None, 9), (None, 1)]
    assert sorted(columns(lake["metrics"], "tag", "step", "value")) == [
        ("reward_0", 1, 2.5001),
        ("reward_0", 2, 0.7),
        ("reward_1", 1, -9.0),
        ("reward_1", 2, -1.0),
    ]


def test_lengths_and_rewards_that_were_never_measured_are_null(tmp_path):
    collect = log_text(["Start collecting!", "trajectories 1 collected, reward 31.0"])
    write(tmp_path / "collect", {"logs/log.txt": collect, "results/res.csv": "episodes,rewards,steps\n0,31.0,200\n"})
    for algorithm, reward, length in ("TD3_BC", 0, 0), ("BC", 200, 200):
        lines = [f"Env: X-v0, Algorithm: {algorithm}, Device: cpu", f"Episode: 1/1, Reward: {reward}.0, Step: {length}"]
        write(tmp_path / algorithm, {"logs/log.txt": log_text(lines)})
    assert by_run(read(tmp_path), "episodes", "phase", "reward", "length", "env_step") == {
        "collect": [("collect", 31.0, None, None)],
        "TD3_BC": [("train", None, None, None)],
        "BC": [("train", 200.0, 200, None)],
    }


def test_only_a_run_that_loaded_a_checkpoint_has_a_parent(tmp_path):
    for name, loads in (TASK, False), ("warm", True), ("cold", False):
        log = log_text([*tables(config(load_checkpoint=loads, load_path=TASK)), *CLASSIC])
        write(tmp_path / name, {"logs/log.txt": log})
    lake = read(tmp_path)
    ids = dict(columns(lake["runs"], "name", "run_id"))
    assert dict(columns(lake["runs"], "name", "parent_run_id")) == {TASK: None, "warm": ids[TASK], "cold": None}
    assert columns(lake["run_attributes"].filter(kind="launch"), "run_id", "key") == [(ids["warm"], "warm_start")]


def test_the_zone_comes_from_an_event_file_or_times_are_null(tmp_path):
    for name, opened in ("east", START_AS_UTC - 8 * 3600 + 7), ("none", None), ("unrelated", START_AS_UTC + 10**6):
        write(tmp_path / name, {"logs/log.txt": log_text(CLASSIC)})
        if opened:
            EventFile(start=opened).write(tmp_path / name / "tb_logs")
    lake = read(tmp_path)
    start = datetime(2023, 4, 19, 2, tzinfo=UTC)
    assert dict(columns(lake["runs"], "name", "started_at")) == {"east": start, "none": None, "unrelated": None}
    assert by_run(lake, "episodes", "ended_at")["east"][0] == start + timedelta(seconds=1)
    assert set(lake["runs"]["duration_seconds"]) == {3.0}
    assert attributes(lake, "time") == {"local_start": "2023-04-19 10:00:00"}


def test_the_users_zone_holds_across_the_night_when_clocks_go_back(tmp_path):
    lines = zip((0, 3000, 600, 4200), CLASSIC, strict=True)
    log = log_text(lines, start=datetime(2023, 10, 29, 2))
    rule = '[[rules]]\npath = "**"\ntime_zone = "Europe/Berlin"\n'
    lake = read_task(tmp_path, {"logs/log.txt": log}, config=rule)
    assert columns(lake["episodes"], "elapsed_seconds") == [3000.0, 4200.0, 7800.0]
    assert the_run(lake, "started_at", "duration_seconds") == (datetime(2023, 10, 29, tzinfo=UTC), 7800.0)


def test_a_line_of_no_dialect_is_reported_by_number_and_later_steps_are_estimates(tmp_path):
    log = log_text([*CLASSIC[:2], "Episode: 2/50, Reward: tensor(3.), Step: 20", CLASSIC[3]])
    lake = read_task(tmp_path, {"logs/log.txt": log + "Episode: 4/50, Reward: 1.000, Step: 1\n"})
    assert columns(lake["episodes"], "env_step", "env_step_estimated") == [(10, False), (150, True)]
    assert columns(lake["problems"], "line", "severity", "code") == [(3, "error", "bad_line"), (5, "error", "bad_line")]


def test_a_half_written_line_waits_while_the_run_is_live(tmp_path):
    log = log_text(CLASSIC, start=datetime.now().replace(microsecond=0))
    lake = read_task(tmp_path, {"logs/log.txt": log[:-2]}, live=True)
    assert columns(lake["episodes"], "length") == [10, 20]
    assert the_run(lake, "status") == "running"
    assert "error" not in lake["problems"]["severity"]


def test_two_trainings_in_one_log_are_not_spliced(tmp_path):
    test = ["Start testing!", "Episode: 1/1, Reward: 5.000, Step: 5"]
    lake = read_task(tmp_path, {"logs/log.txt": log_text([*CLASSIC[:2], *CLASSIC, "Finish training!", *test])})
    assert sorted(columns(lake["episodes"], "launch", "phase", "env_step", "superseded")) == [
        (1, "train", 10, True),
        (2, "train", 10, False),
        (2, "train", 30, False),
        (2, "train", 100, False),
        (3, "test", 5, False),
    ]
    assert the_run(lake, "mode", "status", "total_steps") == ("train", "finished", 100)


def test_folder_names_fill_in_what_no_file_says(tmp_path):
    names = {
        "Train_CartPole-v1_PER_DQN_mp__20230415-215002": ("train", "CartPole-v1", "PER-DQN"),
        "Test_ray_My_Env-v0_MyAlgo_20230415-215002": ("test", "My_Env-v0", "MyAlgo"),
        "Train_gym_TD3_20230416-110359": ("train", None, "TD3"),
        "Train_DDPG_20230411-110359": ("train", None, "DDPG"),
    }
    lake = read(write(tmp_path, {f"{name}/logs/log.txt": "" for name in names}))
    found = columns(lake["runs"], "name", "mode", "environment", "algorithm")
    assert {name: tuple(facts) for name, *facts in found} == names
    assert lake["runs"]["inferred"].str.contains("algorithm").all()


def test_a_project_folder_is_no_run_and_keeps_the_runs_in_it(tmp_path):
    files = {"config.yaml": config(), "models/dqn.py": "", "logs/log.txt": "2023-01-01 pip install\n"}
    files |= {f"{place}/logs/log.txt": log_text(CLASSIC) for place in (f"results/{TASK}", f"results/{TASK}/again")}
    files |= {"logs/a.txt": log_text(CLASSIC), "logs/b.txt": log_text(CLASSIC)}
    assert sorted(read(write(tmp_path, files))["runs"]["path"]) == [
        "logs/a.txt",
        "logs/b.txt",
        f"results/{TASK}",
        f"results/{TASK}/again",
    ]


def test_runs_written_by_joyrl_match_their_own_csv_files():
    lake = read(DATA / "joyrl")
    found = by_run(lake, "episodes", "logged_episode", "reward", "length")
    tables_of = {path.parents[1].name: path for path in (DATA / "joyrl").rglob("interactor.csv")}
    assert found == {name: pl.read_csv(path).rows() for name, path in tables_of.items()}
    assert found
    assert lake["problems"].is_empty()


@needs_corpus
def test_the_founding_log_is_all_there():
    lake = read(CORPUS / "reference" / "noisydqn.txt")
    assert the_run(lake, "algorithm", "seed", "total_steps", "duration_seconds") == ("NoisyDQN", 1, 8118, 138.97)
    assert [lake[name].height for name in ("episodes", "evaluations", "checkpoints", "configs")] == [102, 16, 4, 32]
    assert set(lake["episodes"]["worker"]) == {0, 1}
    assert attributes(lake, "space")["action"] == "Discrete(2)"
    assert lake["problems"].is_empty()


def test_the_config_is_found_under_any_name(tmp_path):
    settings = "general_cfg:\n  algo_name: DQN\n  seed: 7\nalgo_cfg:\n  lr: 0.5\n"
    lake = read_task(tmp_path, {"logs/log.txt": log_text(CLASSIC), "CartPole_DQN.yml": settings})
    assert (the_run(lake, "seed"), dict(columns(lake["configs"], "key", "value"))["algo_cfg.lr"]) == (7, "0.5")
