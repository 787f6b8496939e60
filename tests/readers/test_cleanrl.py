import pytest

from helpers.events import START, EventFile
from helpers.lake import TRAINERS, read
from helpers.runs import RunRows

RETURN = "charts/episodic_return"
LENGTH = "charts/episodic_length"
NAMES = {
    "dqn_atari_jax": ("DQN", None),
    "dqn_atari": ("DQN", None),
    "ppo_continuous_action": ("PPO", None),
    "sac-run": ("SAC", "algorithm"),
    "td3_bc_mine": ("TD3-BC", "algorithm"),
    "ppo_vs_sac": (None, None),
    "qdagger_dqn_atari_impalacnn": ("qdagger-dqn", "algorithm"),
    "ppo2a": (None, None),
}


def script(episodes=(), start=START, **arguments):
    """Return an event file with the table of arguments, and episodes from (step, reward, length) triples."""
    arguments = {"exp_name": "ppo", "seed": 1, "env_id": "ALE/Pong-v5", "total_timesteps": 1000, **arguments}
    table = "|param|value|\n|-|-|\n" + "\n".join(f"|{key}|{value}|" for key, value in arguments.items())
    events = EventFile(start).text("hyperparameters/text_summary", table)
    for step, reward, length in episodes:
        events.scalar(RETURN, step, reward)
        if length is not None:
            events.scalar(LENGTH, step, length)
    return events


def losses(events, steps):
    return events.scalars("losses/value_loss", dict.fromkeys(steps, 0.5))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    parallel = script([(40, 1, 10), (40, 2, 9), (40, 2, 8), (80, 3, 20)], num_envs=4, target_kl=None, note="a|b")
    parallel.scalars("inputs/size", {5000: 1}).write(root / "parallel")
    script([(10, 1, None), (40, 2, None), (40, 3, 30), (80, 4, 20), (80, 5, 21), (90, 6, None)]).write(root / "gaps")
    script([(0, 5, 20), (1, 6, 30), (2, 7, 40)]).write(root / "by-episode")
    script([(80 * n, 1, 10) for n in range(1, 13)], num_envs=8).write(root / "first-only")
    script([(10, 1, 10), (30, 2, 20), (70, 3, 40)]).write(root / "again")
    script([(8, 9, 8)], START + 500).write(root / "again")

    losses(script(num_envs=4, num_steps=75), (300, 600, 900)).write(root / "whole-batches")
    losses(script([(750, 1, 9)], num_envs=4, num_steps=75), (300, 600)).write(root / "last-batch")
    losses(script(), (700, 800, 900)).write(root / "off-policy")
    losses(script(), (600, 700, 800)).write(root / "off-policy-short")

    for name in NAMES:
        script(exp_name=name).write(root / name)
    script(exp_name="dqn_atari", seed=2, wandb_entity="lab", cuda=False).write(root / "repeat")
    script(gym_id="Old-v0").scalar("charts/episode_reward", 50, 7).write(root / "old")
    script().scalars("charts/avg_episodic_return", {100: 1, 200: 2}).write(root / "means")
    script([(10, 1, 10)]).scalars("eval/episodic_return", {500: 1, 1000: 2}).write(root / "periodic")
    EventFile().scalar(RETURN, 9, 9).scalar(LENGTH, 9, 9).write(root / "Hopper-v4__td3__12__1700000000")
    script([(10, 1, 10)]).write(root, "download")
    EventFile().text("hyperparameters/text_summary", "|param|value|\n|-|-|\n|lr|0.1|").write(root / "classifier")
    return read(root)


@pytest.mark.slow
def test_episodes_that_end_on_one_step_stay_separate(lake):
    run = RunRows(lake, "parallel")
    episodes = [(40, 1.0, 10, 2.0), (40, 2.0, 9, 4.0), (40, 2.0, 8, 6.0), (80, 3.0, 20, 8.0)]
    assert run.rows("episodes", "env_step", "reward", "length", "elapsed_seconds") == episodes
    assert run.facts("framework", "environment", "seed", "step_budget") == ("cleanrl", "ALE/Pong-v5", 1, 1000)
    assert (run.settings["target_kl"], run.settings["note"]) == (None, "a|b")
    assert run.attributes("logging") == {}


def test_a_users_own_tag_is_not_taken_to_count_environment_steps(lake):
    run = RunRows(lake, "parallel")
    assert ("inputs/size", None) in run.rows("metrics", "tag", "step_unit")
    assert run.facts("total_steps") == (80,)


def test_a_length_is_never_given_to_another_episode(lake):
    assert [length for (length,) in RunRows(lake, "gaps").rows("episodes", "length")] == [None] * 3 + [20, 21, None]


def test_episode_numbers_do_not_pass_for_steps(lake):
    run = RunRows(lake, "by-episode")
    assert run.rows("episodes", "logged_episode", "env_step") == [(0, None), (1, None), (2, None)]


def test_logging_only_the_first_finisher_is_noticed(lake):
    assert RunRows(lake, "first-only").attributes("logging") == {"episodes_sampled": "true"}


def test_a_shorter_second_attempt_is_superseded(lake):
    rows = RunRows(lake, "again").rows("episodes", "length", "superseded")
    assert rows == [(10, False), (20, False), (40, False), (8, True)]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("whole-batches", "finished"),
        ("last-batch", "stopped"),
        ("off-policy", "finished"),
        ("off-policy-short", "stopped"),
        ("dqn_atari", "empty"),
    ],
)
def test_status(lake, path, status):
    assert RunRows(lake, path).facts("status") == (status,)


@pytest.mark.parametrize("name", NAMES)
def test_the_algorithm_comes_only_from_a_name_that_says_it(lake, name):
    assert RunRows(lake, name).facts("algorithm", "inferred") == NAMES[name]


def test_two_scripts_with_the_same_arguments_are_no_repeats(lake):
    first, repeat, other = (RunRows(lake, path).facts("config_id") for path in ("dqn_atari", "repeat", "dqn_atari_jax"))
    assert first == repeat != other


def test_other_tags(lake):
    assert RunRows(lake, "old").rows("episodes", "env_step", "reward") == [(50, 7.0)]
    means = RunRows(lake, "means")
    assert (means.facts("reward_tag"), means.rows("episodes", "reward")) == (("charts/avg_episodic_return",), [])
    assert RunRows(lake, "periodic").rows("evaluations", "reward") == []


def test_without_the_table_the_folders_name_is_a_guess(lake):
    run = RunRows(lake, "Hopper-v4__td3__12__1700000000")
    assert run.facts("algorithm", "environment", "seed") == ("TD3", "Hopper-v4", 12)
    assert sorted(run.run["inferred"].replace(" ", "").split(",")) == ["algorithm", "environment", "seed"]


def test_what_is_claimed(lake):
    paths = lake["runs"].filter(framework="cleanrl")["path"]
    assert "download" in paths
    assert "classifier" not in paths


def test_a_real_run_agrees_with_what_the_script_printed():
    lake = read(TRAINERS / "cleanrl")
    run = RunRows(lake, lake["runs"]["path"].item())
    assert run.facts("algorithm", "environment", "seed", "status") == ("DQN", "CartPole-v1", 71, "finished")
    train = lake["episodes"].filter(phase="train")
    assert (train.height, train["reward"].sum(), train["length"].sum()) == (128, 1497, 1497)
    assert lake["episodes"].filter(phase="test")["reward"].to_list() == [9, 9, 8, 11, 13, 8, 10, 9, 8, 10]
    assert run.rows("evaluations", "env_step", "reward", "reward_std", "episode_count") == [(1496, 9.5, 1.5, 10)]
    assert run.rows("checkpoints", "reward", "reward_kind", "is_final") == [(9.5, "evaluation", True)]
