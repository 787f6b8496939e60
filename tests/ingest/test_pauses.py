"""A pause before a resume is no training time, whichever trainer was paused."""

import json

import pytest

from helpers.events import START, EventFile

DAY = 86400


@pytest.mark.parametrize(
    "tags",
    [("rollout/ep_rew_mean", "time/fps"), ("charts/episodic_return", "charts/episodic_length")],
    ids=["means", "episodes"],
)
def test_event_files(lab, tags):
    for first, began in ((100, START), (400, START + DAY)):
        events = EventFile(began)
        for index in range(3):
            for tag in tags:
                events.scalar(tag, first + 100 * index, 1.0, time=began + 10 * (index + 1))
        events.write(lab.results / "PPO_1")
    lab.ingest()
    seconds = [(10.0 * point,) for point in range(1, 7)]
    assert lab.sql("select duration_seconds from runs") == [(60,)]
    assert lab.sql("select elapsed_seconds from reward_curves order by 1") == seconds
    assert lab.sql(f"select elapsed_seconds from internal.metric_points('{tags[1]}') order by 1") == seconds
    assert lab.sql("select key, value from run_attributes where kind = 'pause'") == [("30.000", "86370.0")]


def test_a_table_that_each_launch_appends_to(lab):
    rows = [(1, 0), (2, 10), (3, 20), (4, 30), (3, DAY), (4, DAY + 10), (5, DAY + 20)]
    lines = [f"{episode},{episode},{START + time}\n" for episode, time in rows]
    lab.results.mkdir(exist_ok=True)
    (lab.results / "log.csv").write_text("episode,reward,timestamp\n" + "".join(lines))
    lab.ingest()
    assert lab.sql("select duration_seconds from runs") == [(50,)]


def test_a_restored_rllib_trial(lab):
    results = [
        {"training_iteration": n, "timesteps_total": 100 * n, "episode_reward_mean": n, "episodes_this_iter": 1}
        | {"timestamp": START + 10 * n + DAY * (n > 2), "time_this_iter_s": 10, "time_total_s": 10 * n}
        for n in range(1, 5)
    ]
    (lab.results / "PPO_0").mkdir(parents=True)
    (lab.results / "PPO_0/result.json").write_text("".join(json.dumps(result) + "\n" for result in results))
    lab.ingest()
    assert lab.sql("select elapsed_seconds from reward_curves order by 1") == [(10,), (20,), (30,), (40,)]
