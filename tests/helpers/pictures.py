"""Synthetic warehouses to draw."""

from helpers.rows import Rows

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> &amp; <!--<script> $data"
NAN = float("nan")


def connected(rows):
    rows.all("select 1")  # writes the pending rows
    return rows.connection


def small():
    """Three repeats, of which one is short; two lone runs; and a run for each way to have no curve by steps."""
    rows = Rows()
    for seed, rewards in enumerate([[10, 20, 30], [20, 40, 60], [30, 60]]):
        rows.run(f"ppo-{seed}", seed=seed, episode_cap=200)
        rows.episodes(f"ppo-{seed}", rewards, [1, 2, 3][: len(rewards)], elapsed_seconds=[0.5, 1, 1.5][: len(rewards)])
    rows.add("checkpoints", run_id="ppo-1", step=[1, 2, 3], env_step=[1, 2, 3], reward=[5, 44, NAN], path="best.zip")
    rows.add("evaluations", run_id="ppo-1", env_step=[1, 3], reward=[7, 9])
    rows.add("metrics", run_id="ppo-1", tag="elo", step=[1, 2], step_unit="env_step", value=[1200, 1300])
    rows.run("dqn", algorithm="DQN", episode_cap=500, seed=2**60 + 1)
    rows.episodes("dqn", [1, NAN, 3], [1, 2, 3], env_step_estimated=True)
    rows.run("markup", name=MARKUP, algorithm=MARKUP, environment=MARKUP, labels={"variant": MARKUP})
    rows.episodes("markup", [4, 5], [1, 2])
    rows.add("problems", run_id="markup", path=MARKUP, line=3, severity="error", code="bad_row", message=MARKUP)
    rows.run("stepless", environment="Maze [v2]", algorithm=None)
    rows.episodes("stepless", [6, 8])
    rows.add("checkpoints", run_id="stepless", step=900, step_unit="update", reward=7)
    rows.run("only-nan", algorithm="SAC", duration_seconds=NAN)
    rows.episodes("only-nan", [NAN, float("inf")], [1, 2])
    rows.run("trial", mode="test")
    rows.episodes("trial", [50, 51], [1, 2], phase="test")
    return connected(rows)


def sweep(runs, episodes, environments=1):
    """Runs that each have a learning rate of their own. Reward rises with the run's number."""
    connection = Rows().connection
    connection.execute(f"""
        create temp table numbers as select 'run' || lpad(i::varchar, 5, '0') as run_id, i from range({runs}) t(i);
        insert into runs by name select run_id, run_id as name, 'sweeps/learning-rate/' || run_id as path,
            'sb3' as framework, 'PPO' as algorithm, 'Env' || i % {environments} as environment, 'train' as mode,
            'finished' as status, 'present' as source_state, run_id as config_id from numbers;
        insert into configs by name select run_id, 'lr' as key, (i + 1) / 1e4 as value, (i + 1) / 1e4 as value_number,
            false as incidental from numbers;
        insert into episodes by name select run_id, 'train' as phase, e as episode, e * 500 as env_step,
            e / 7 as elapsed_seconds, (i + 100) * e / {episodes} + sin(e * (i + 1)) as reward, false as superseded
            from numbers, range(1, {episodes} + 1) t(e);
    """)
    return connection
