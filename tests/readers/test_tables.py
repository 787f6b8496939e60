import json
import math

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.formats import RESAVED, file_of, reported
from runlake.transforms.model.files import Folder
from runlake.transforms.model.reader import Head
from runlake.transforms.readers.tables import READER


def read(content, fresh=False, name="log.csv"):
    """Return a file's runs and problems. Lines may be given with | between them."""
    if isinstance(content, str) and "|" in content:
        content = content.replace("|", "\n") + "\n"
    file = file_of(content, fresh=fresh, name=name)
    file.known_kind = READER.recognise(Head(file.name, file.content))
    claims = READER.claim(Folder("/results", "results", {file.name: file}))
    return [run for claim in claims for run in READER.read(claim)], reported(file)


def only_run(content):
    (run,), problems = read(content)
    assert problems == []
    return run


def column(parts, name, **where):
    """Return a column of a run's episodes, evaluations or metrics, from the parts with the given constants."""
    return [
        value
        for frame, constants in parts
        if where.items() <= constants.items()
        for value in (frame[name] if name in frame.columns else [constants.get(name)] * frame.height)
    ]


EPISODES = "episode,reward,length,loss\n1,10.5,20,0.5\n2,-3,30,\n3,nan,5,0.25\n"


def check_episodes(run, loss="loss"):
    assert column(run.episodes, "logged_episode") == [1, 2, 3]
    assert column(run.episodes, "reward") == pytest.approx([10.5, -3, math.nan], nan_ok=True)
    assert column(run.episodes, "env_step") == [20, 50, 55]
    assert column(run.episodes, "env_step_estimated") == [False] * 3
    assert column(run.metrics, "tag") == [loss, loss]
    assert column(run.metrics, "step", step_unit="episode") == [1, 3]
    assert column(run.metrics, "value") == [0.5, 0.25]


@pytest.mark.parametrize("way", RESAVED)
def test_episodes_however_they_were_saved(way):
    run = only_run(RESAVED[way](EPISODES))
    check_episodes(run)
    assert (run.name, run.marks) == ("log", only_run(EPISODES + "4,1,1,1\n").marks)


def test_a_spreadsheets_copy_sorted_by_reward():
    run = only_run("My results||Episode #;Total Reward;Episode Length;Loss|3;nan;5;0,25|1;10,5;20;0,5|2;-3;30;")
    check_episodes(run, "Loss")


def test_json_lines_with_nested_and_late_keys():
    records = [
        {"episode": 1, "train": {"reward": 10.5, "loss": 0.5}, "length": 20, "layers": [64, 64]},
        {"episode": 2, "train": {"reward": "-3"}, "length": 30},
        {"episode": 3, "train": {"reward": math.nan, "loss": 0.25}, "length": 5, "note": "done"},
    ]
    check_episodes(only_run("\n".join(map(json.dumps, records))), "train/loss")


def test_json_lines_of_several_sorts():
    run = only_run('{"env_step": 5, "loss": 2}|{"env_step": 9, "episode": 1, "return": 4}|{"env_step": 10, "loss": 1}')
    assert (column(run.episodes, "reward"), column(run.episodes, "env_step")) == ([4], [9])
    assert column(run.metrics, "step", tag="loss", step_unit="env_step") == [5, 10]


@pytest.mark.parametrize("name", ["mean_reward", "AvgReturn", "rollout/ep_rew_mean", "reward_last_100", "Moving score"])
def test_a_mean_is_never_an_episode(name):
    run = only_run(f"episode,{name}|10,1.5|20,2.5")
    assert (run.episodes, run.reward_tag) == ([], name)
    assert column(run.metrics, "value", tag=name, step_unit="episode") == [1.5, 2.5]


@pytest.mark.parametrize(
    ("name", "unit"),
    [("frames", None), ("train_step", None), ("Timesteps", "env_step"), ("env_steps", "env_step"), ("epoch", "epoch")],
)
def test_a_step_has_only_the_unit_that_its_name_gives(name, unit):
    run = only_run(f"{name},reward|100,1|200,3")
    assert (run.episodes, run.reward_tag) == ([], "reward")
    assert column(run.metrics, "step", step_unit=unit) == [100, 200]
    assert (run.total_steps, run.inferred) == (200 if unit == "env_step" else None, set())


@pytest.mark.parametrize("name", ["step", "Steps", "global_step"])
def test_a_plain_step_is_taken_for_environment_steps_and_marked(name):
    run = only_run(f"{name},reward|100,1|200,3")
    assert column(run.metrics, "step", step_unit="env_step") == [100, 200]
    assert (run.total_steps, run.inferred) == (200, {"step_unit"})

    steps = [n * n + 10 for n in range(12)]
    run = only_run(f"episode,{name},reward" + "".join(f"|{n},{step},1" for n, step in enumerate(steps)))
    assert (column(run.episodes, "env_step"), run.inferred) == (steps, {"step_unit"})


@pytest.mark.parametrize(
    "content",
    [
        "episode,timestep,reward|42,800,18.5|82,1600,20|113,2400,25",
        "episode,timestep,reward,ep_len|1,800,18.5,55.25|2,1600,20,78.5|3,2400,25,80",
    ],
)
def test_rows_that_stand_for_many_episodes_are_means(content):
    run = only_run(content)
    assert (run.episodes, run.reward_tag, run.total_steps) == ([], "reward", 2400)
    assert column(run.metrics, "value", tag="reward", step_unit="env_step") == [18.5, 20, 25]


def test_a_table_named_as_an_evaluation_is_no_training():
    (run,), _ = read("episode,reward|1,5|2,6", name="test_rewards.csv")
    assert (run.mode, run.inferred, column(run.episodes, "reward", phase="test")) == ("test", {"mode"}, [5, 6])


def test_a_total_under_the_names_of_runs_is_no_run():
    (run,), problems = read("algo,episode,reward|ppo,1,1|ppo,2,2|Total,3,3")
    assert (column(run.episodes, "reward"), problems) == ([1, 2], [("bad_line", 4)])


def test_ambiguous_steps_are_named_as_the_cause():
    assert read("step;reward|5.000;1|50.000;2") == ([], [("bad_value", 2), ("not_a_run", None)])


@pytest.mark.parametrize(
    ("name", "values", "lengths", "env_steps"),
    [
        ("steps", [30, 10, 20], [30, 10, 20], [30, 40, 60]),
        ("steps", [200, 200, 200], [200, 200, 200], [200, 400, 600]),
        ("total_steps", [30, 10, 20], [30, 10, 20], [30, 40, 60]),
        ("total_steps", [10, 30, 60], None, [10, 30, 60]),
        ("steps", [10, 30, 60], None, None),
        ("timesteps", [10, 30, 60], None, None),
        ("total_timesteps", [9000, 9000, 9000], None, None),
        ("total_steps", [10, 20, 30, 40, 50, 5, 15, 25], None, None),
    ],
)
def test_steps_beside_episodes_are_a_length_or_a_count(name, values, lengths, env_steps):
    run = only_run(f"episode,reward,{name}" + "".join(f"|{n},1,{value}" for n, value in enumerate(values)))
    assert column(run.episodes, "length") == (lengths or [None] * len(values))
    assert column(run.episodes, "env_step") == (env_steps or [None] * len(values))
    assert column(run.metrics, "value", tag=name) == ([] if env_steps else values)


def test_lengths_can_show_what_a_step_is():
    run = only_run("episode,step,length,reward|5,100,20,1|6,130,30,1")
    assert column(run.episodes, "env_step") == [100, 130]


def test_sampled_episodes_have_no_summed_steps():
    assert column(only_run("episode,reward,length|0,1,5|10,2,5|20,3,5").episodes, "env_step") == [None] * 3


def test_steps_after_a_lost_row_are_estimated():
    (run,), problems = read("episode,reward,length|1,1,5|2,1,5|3,1,54,1,5|5,1,5|6,1,5")
    assert problems == [("bad_line", 4)]
    assert column(run.episodes, "env_step_estimated") == [False, False, True, True]


def test_a_total_below_the_rows_is_no_episode():
    (run,), problems = read("episode,reward|1,1|2,2|Total,3")
    assert (column(run.episodes, "reward"), {line for _, line in problems}) == ([1, 2], {4})


def test_a_running_total_is_no_reward():
    (run,), problems = read("episode,cumulative_reward" + "".join(f"|{n},{n * 7}" for n in range(20)))
    assert (run.episodes, run.reward_tag, problems) == ([], None, [("running_total", None)])


@pytest.mark.parametrize("order", ["episode", "algo"])
def test_a_table_of_several_runs(order):
    frame = pl.DataFrame(
        [(algo, "Hopper-v4", seed, n, -200 + n * seed) for algo in ("ppo", "sac") for seed in (1, 2) for n in range(3)],
        ["algo", "env", "seed", "episode", "reward"],
        orient="row",
    )
    runs, problems = read(frame.sort(order, maintain_order=True).write_csv())
    assert [(run.algorithm, run.seed) for run in runs] == [("ppo", 1), ("ppo", 2), ("sac", 1), ("sac", 2)]
    assert {run.environment for run in runs} == {"Hopper-v4"}
    assert len({run.marks[0] for run in runs}) == len({run.name for run in runs}) == 4
    assert (column(runs[3].episodes, "reward"), runs[3].metrics, problems) == ([-200, -198, -196], [], [])


@pytest.mark.parametrize(
    "rows", ["0.1,1,1|0.1,2,2|0.1,3,3|0.2,1,4|0.2,2,5|0.2,3,6", "0.1,1,1|0.2,1,4|0.1,2,2|0.2,2,5|0.1,3,3|0.2,3,6"]
)
def test_a_swept_setting_tells_runs_apart(rows):
    runs, problems = read(f"lr,step,reward|{rows}")
    assert [run.settings["lr"].value for run in runs] == ["0.1", "0.2"]
    assert ([column(run.metrics, "value") for run in runs], problems) == ([[1, 2, 3], [4, 5, 6]], [])


def test_a_seed_for_each_episode_makes_one_run():
    run = only_run("episode,seed,reward|1,77,1|2,13,2|3,54,3|4,2,4")
    assert (run.seed, column(run.episodes, "reward")) == (None, [1, 2, 3, 4])


def test_a_name_given_once_holds_for_its_rows():
    runs, _ = read("algo,episode,reward|ppo,1,1|,2,2|PPO,3,3|sac,1,4|,2,5|,1,6|,2,7")
    rewards = {run.algorithm: column(run.episodes, "reward") for run in runs}
    assert rewards == {"ppo": [1, 2, 3], "sac": [4, 5], None: [6, 7]}


def test_an_array_in_place_of_json_lines_is_named():
    assert read('[{"step": 1, "reward": 2}]', name="log.jsonl") == ([], [("not_a_run", 1)])


def test_a_restart_is_not_spliced():
    (run,), problems = read("episode,reward|1,1|2,2|1,3|2,4|3,5")
    assert (column(run.episodes, "superseded"), problems) == ([True, True, False, False, False], [("restarted", None)])


def test_tests_are_kept_from_training():
    run = only_run("episode,mode,reward|1,train,1|1,eval,9|2,Train,2|1,eval,8")
    assert column(run.episodes, "reward", phase="train") == [1, 2]
    assert column(run.episodes, "reward", phase="test") == [9, 8]

    run = only_run("timestep,reward,eval_reward|10,1,|20,2,7")
    assert (run.reward_tag, column(run.evaluations, "step"), column(run.evaluations, "reward")) == ("reward", [20], [7])

    run = only_run("timestep,split,reward|10,train,1|10,test,7|20,train,2")
    assert (column(run.metrics, "value", tag="reward"), column(run.evaluations, "reward")) == ([1, 2], [7])


def test_workers_and_times():
    run = only_run("episode,worker,reward,timestamp|1,0,1,1700000000|1,1,2,1700000001|2,0,3,1700000005")
    assert column(run.episodes, "worker") == [0, 1, 0]
    assert (run.started_at, column(run.episodes, "ended_at")[-1]) == (1700000000, 1700000005)


@pytest.mark.parametrize(
    "content",
    [
        "algo,env_id,mean_reward,std_reward,n_timesteps,eval_episodes|a2c,Ant-v3,-44,63,1M,761",
        "episode,step,obs_0,action,reward|0,0,0.1,1,1|0,1,0.2,0,1",
        "step,reward,done|1,1,False|2,1,True",
        "step,loss|1,0.5|2,0.4",
        "step,score|1,0.5|2,0.4",
        "date,return|2024-01-01,0.02|2024-01-02,0.01",
        "step,price,return|1,100,0.02|2,101,0.01",
        "season,episode,score|1,1,7.5|1,2,8.1",
        "step,reward_std,reward_0|1,2,3|2,3,4",
        '{"log": [|{"step": 1, "reward": 2},|{"step": 2, "reward": 3}|]}',
        "for episode, reward in rows:|    print(1, 2)",
    ],
)
def test_other_tables_are_left_alone(content):
    assert read(content) == ([], [])


@pytest.mark.parametrize(
    "content",
    [
        "episode,step,reward|0,0,1|0,1,1|0,2,1|1,0,1|1,1,1|1,2,1",
        "algo,seed,timesteps,mean_reward|ppo,1,1000,5|ppo,2,1000,6|sac,1,2000,7",
        "lr,timesteps,mean_reward|0.1,1000,5|0.2,1000,6|0.3,1000,7",
        "episodes,mean_reward|25,1|1911,2|1392,3|764,4|439,5|301,6|242,7",
        "epoch,reward|0.25,1|0.5,2|0.75,3|1,4",
        "timesteps,reward|50,1|10,1|70,1|20,1|90,1|30,1|5,1",
    ],
)
def test_rows_that_are_no_series_are_reported(content):
    assert read(content) == ([], [("not_a_run", None)])


def test_a_live_table():
    (run,), problems = read("episode,reward\n1,10\n2,1", fresh=True)
    assert (column(run.episodes, "reward"), problems) == ([10], [("being_written", 3)])
    assert only_run("episode,reward\n").episodes == []


NAMES = ["step", "timesteps", "length", "seed", "algo", "mode", "worker", "lr", "mean_reward", "eval_reward", "launch"]
NAMES += ["timestamp", "elapsed_s", "^.*$", "*"]
CELLS = st.sampled_from(["0", "1", "1", "2", "3", "2.5", "", "nan", "train", "eval", "1e300"])


@settings(max_examples=100, deadline=None)
@given(st.data(), st.sampled_from(["episode", "env_step"]), st.sets(st.sampled_from(NAMES), max_size=4))
def test_any_table_gives_runs_with_its_own_rewards_or_a_problem(data, axis, others):
    names = ["reward", axis, *sorted(others)]
    rows = data.draw(st.lists(st.lists(CELLS, min_size=len(names), max_size=len(names)), max_size=7))
    runs, problems = read("|".join(map(",".join, [names, ["1"] * len(names), *rows])))
    assert runs or problems
    assert len({tuple(run.marks) for run in runs}) == len(runs)
    written = {"1.0", "None", *(str(float(row[0])) for row in rows if row[0] not in ("", "train", "eval"))}
    assert {str(reward) for run in runs for reward in column(run.episodes, "reward")} <= written


@pytest.mark.parametrize(
    ("whole", "rest"),
    [
        ("reward,length,episode|1,10,101|2,10,102|3,10,103", "99,10,1"),
        ("reward,episode|1,98|2,99", "99,10"),
        ("reward,steps|1,1000|2,2500|3,3100", "99,4"),
        ("seed,reward,episode|1,1,11|2,5,11|1,2,12|2,6,12", "1,99,1"),
        ("episode,reward,algorithm|1,1,PPO|2,2,PPO", "3,99,PP"),
        ("episode,reward,seed|1,1,42|2,2,42|3,3,42", "4,99,4"),
        ("episode,reward,seed|1,10,1|1,20,2|2,11,1|2,21,2|3,12,1", "3,99,"),
        ("episode,reward,seed|1,10,1|2,11,1|3,13,1|1,20,10|2,21,10", "3,99,1"),
        ("step,reward,algorithm|5,1,DQN|5,2,DQN2|10,3,DQN|10,4,DQN2|15,5,DQN", "15,99,DQN"),
    ],
)
def test_a_last_count_or_name_that_is_cut_short_leaves_the_rows_above_as_they_are(whole, rest):
    (expected, _), (runs, problems) = read(whole), read(whole.replace("|", "\n") + "\n" + rest)
    assert problems == [("cut_off", whole.count("|") + 2)]
    assert [run.name for run in runs] == [run.name for run in expected]
    for run, uncut in zip(runs, expected, strict=True):
        for table in ("episodes", "metrics"):
            assert [rows.frame.rows() for rows in getattr(run, table)] == [
                rows.frame.rows() for rows in getattr(uncut, table)
            ]


def test_a_cut_step_beside_a_whole_episode_number_costs_only_itself():
    (run,), problems = read("episode,reward,total_steps\n1,1,100\n2,2,200\n3,3,300\n4,4,40")
    assert (column(run.episodes, "reward"), problems) == ([1, 2, 3, 4], [("cut_off", 5)])
    assert column(run.episodes, "env_step") == [100, 200, 300, None]


@pytest.mark.parametrize(
    "lines",
    [
        "reward,episode|1,8|2,9|3,10",
        "reward,episode|1,11|2,10|3,9",
        "reward,episode|1,12|2,10|3,11|4,1",
        "episode,reward,steps|1,1,10|2,2,20|3,3,15",
        "seed,reward,episode|1,1,9|1,2,10|2,3,1",
        "episode,reward,seed|1,1,1|2,2,1|1,3,10|2,4,10|3,5,1",
        "episode,reward,seed|1,1,12|2,2,12|3,3,12|1,4,1",
        "episode,reward,seed|1,1,7|2,2,|3,3,",
        "worker,reward,episode|0,1,9|0,2,10|1,3,1",
        "lr,reward,episode|0.1,1,8|0.1,2,9|0.1,3,10|0.01,4,1",
    ],
)
def test_any_other_last_cell_is_read_as_it_stands(lines):
    runs, problems = read(lines.replace("|", "\n"))
    assert ("no_line_end", lines.count("|") + 1) in problems
    assert sum(len(column(run.episodes, "reward")) for run in runs) == lines.count("|")
