"""One training counts once, wherever its logs lie and however often it was continued. All logs are synthetic."""

import random
import shutil

import numpy as np
import pytest

from helpers.events import EventFile
from helpers.results import START, assert_same_rows, monitor, table

MEAN = "rollout/ep_rew_mean"


def wholes(lab):
    return dict(lab.sql("select r.path, w.path from runs r left join runs w on w.run_id = r.part_of"))


def rewards(seed, count=150):
    generator = random.Random(seed)
    return [generator.randrange(10, 500) for _ in range(count)]


def events(folder, points, start=START):
    EventFile(start).scalars(MEAN, points).scalars("time/fps", dict.fromkeys(points, 100.0)).write(folder)


def means(episodes):
    return {10 * n: float(np.mean(episodes[max(0, n - 100) : n])) for n in range(10, len(episodes) + 1, 10)}


def evaluations(folder, steps, scores):
    folder.mkdir(parents=True, exist_ok=True)
    results = np.array([[score] for score in scores], float)
    np.savez(folder / "evaluations.npz", timesteps=steps, results=results, ep_lengths=np.ones_like(results, int))


@pytest.mark.slow
def test_seeds_that_started_together_each_get_their_own_events_table_and_evaluations(lab):
    for seed in range(3):
        episodes = rewards(seed)
        monitor(lab.results / f"logs/ppo/seed_{seed}", episodes, START + seed / 10)
        events(lab.results / f"boards/PPO_{3 - seed}", means(episodes), START + 1)
        table(lab.results / f"mine/{'abc'[seed]}.csv", episodes)
        evaluations(lab.results / f"eval/ppo/seed_{seed}", [500, 1000, 1500], [seed, 7, 9])
    lab.ingest()
    for seed in range(3):
        pieces = (f"boards/PPO_{3 - seed}", f"mine/{'abc'[seed]}.csv", f"eval/ppo/seed_{seed}")
        assert [wholes(lab)[piece] for piece in pieces] == [f"logs/ppo/seed_{seed}"] * 3
    assert lab.sql("select list(distinct algorithm), sum(run_count) from leaderboard") == [(["PPO"], 3)]
    counted = "select sum(run_count) from reward_vs({}, bin_width := 2000)"
    assert [lab.column(counted.format(choice)) for choice in ("phase := 'eval'", "metric := 'time/fps'")] == [[3], [3]]


def test_another_training_of_the_same_moment_stays_apart(lab):
    monitor(lab.results / "a", rewards(1))
    events(lab.results / "b", means(rewards(2)))
    table(lab.results / "c.csv", [*rewards(1)[:20], *rewards(3)])
    lab.ingest()
    assert set(wholes(lab).values()) == {None}


def test_flat_logs_are_joined_by_time_and_steps_one_to_one(lab):
    for seed in range(2):
        monitor(lab.results / f"m{seed}", [-200] * 20, START + 3 * seed)
        events(lab.results / f"e{seed}", {100: -200.0, 200: -200.0}, START + 3 * seed + 0.5)
    events(lab.results / "later", {100: -200.0, 200: -200.0}, START + 40)
    lab.ingest()
    assert wholes(lab) == {"m0": None, "m1": None, "e0": "m0", "e1": "m1", "later": None}


def stretch(lab, name, first, last, start):
    events(lab.results / name, {step: step / 100 for step in range(first, last + 1, 100)}, START + start)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.slow
def test_a_chain_counts_once_and_its_curve_runs_through_all_stretches(lab, order):
    stretches = [("PPO_first_0", 100, 1000, 0), ("PPO_more_0", 900, 2000, 5000), ("PPO_last_0", 2100, 3000, 9000)]
    for number in order:
        stretch(lab, *stretches[number])
        lab.ingest()
    assert wholes(lab) == {"PPO_first_0": "PPO_last_0", "PPO_more_0": "PPO_last_0", "PPO_last_0": None}
    assert lab.sql("select run_count, steps_max, reward_mean from leaderboard") == [(1, 3000, 29)]
    curve = "select env_step, elapsed_seconds from reward_curves where name = 'PPO_last_0' order by env_step"
    steps, seconds = zip(*lab.sql(curve), strict=True)
    assert (list(steps), list(seconds)) == (list(range(100, 3001, 100)), sorted(seconds))
    assert seconds[-1] < 5000
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.slow
def test_each_seed_continues_its_own_run(lab):
    for seed in range(3):
        stretch(lab, f"ppo_seed{seed}_round1", 100, 1000, seed)
        stretch(lab, f"ppo_seed{seed}_round2", 1100, 2000, 5000 - seed)
    lab.ingest()
    assert [wholes(lab)[f"ppo_seed{seed}_round1"] for seed in range(3)] == [
        f"ppo_seed{seed}_round2" for seed in range(3)
    ]


@pytest.mark.parametrize(
    "other", [("b", 5000, 6000, 5000), ("b", 1100, 2000, -5000), ("b", 100, 2000, 5000), ("x/y/b", 1100, 2000, 5000)]
)
def test_a_gap_an_earlier_time_a_fresh_start_or_another_place_is_no_continuation(lab, other):
    stretch(lab, "a", 100, 1000, 0)
    stretch(lab, *other)
    lab.ingest()
    assert set(wholes(lab).values()) == {None}


def test_a_long_first_episode_is_no_late_start(lab):
    for name, lengths in (("try1", [50] * 10), ("try2", [500] + [100] * 20)):
        rows = [f"{episode},{-length},{length}\n" for episode, length in enumerate(lengths, 1)]
        (lab.results / f"{name}.csv").write_text("episode,reward,length\n" + "".join(rows))
    lab.ingest()
    assert wholes(lab) == {"try1.csv": None, "try2.csv": None}


@pytest.mark.slow
def test_a_second_branch_is_a_warm_start_and_forgetting_the_whole_frees_its_piece(lab):
    stretch(lab, "base1", 100, 1000, 0)
    stretch(lab, "base2", 1100, 2000, 5000)
    stretch(lab, "other", 1100, 1900, 9000)
    lab.ingest()
    assert lab.sql("select r.name, p.name from runs r join runs p on p.run_id = r.parent_run_id") == [
        ("other", "base1")
    ]
    for name in ("base2", "other"):
        shutil.rmtree(lab.results / name)
    lab.invoke("forget", "base2", "other", "--yes")
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.slow
def test_tables_whose_episodes_carry_on_are_one_curve(lab):
    for name, first in (("dqn.csv", 1), ("dqn_continued.csv", 51)):
        rows = "".join(f"{episode},{episode}\n" for episode in range(first, first + 50))
        (lab.results / name).write_text(f"episode,reward\n{rows}")
    lab.ingest()
    assert lab.sql("select run_count, reward_mean from leaderboard") == [(1, 95.5)]


def test_a_rerun_with_the_same_seed_and_curve_is_no_further_sample(lab):
    lab.configure('[[rules]]\npath = "seed{seed}/*"')
    for number, seed in enumerate((1, 1, 1, 2)):
        monitor(
            lab.results / f"seed{seed}/try{number}", rewards(0)[: 140 if number == 0 else None], START + 1000 * number
        )
    lab.ingest()
    assert lab.sql("select seed, count(*) from runs where part_of is null group by 1 order by 1") == [(1, 1), (2, 1)]
