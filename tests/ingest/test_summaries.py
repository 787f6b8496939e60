"""The stored summaries equal those from the points, whatever has happened to a run."""

import shutil

import numpy as np
import polars as pl
import pytest

from helpers.events import EventFile
from helpers.lake import CORPUS, DATA, FIXTURES, TRAINERS, ingested, invoke, needs_corpus
from helpers.results import START, monitor
from helpers.summaries import assert_same_answer, assert_summaries_hold, summarised_curves
from runlake.flows.history.carry_over import Kept
from runlake.flows.history.stored import StoredRows
from runlake.flows.read.parts import NewParts, write_frames
from runlake.transforms import frames
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.kit.events import log, resume
from runlake.transforms.model.run import Checkpoint, Rows, Run, Segment, StepScale
from runlake.warehouse.catalog import definitions, open_memory
from runlake.warehouse.snapshot.store import Warehouse

pytestmark = pytest.mark.slow

MEAN = "rollout/ep_rew_mean"
UNITS = ["env_step", "env_step", "update", "episode", "iteration", None]


def assert_bins_give_the_curves_of_the_points(connection):
    """A budget takes reward_vs to the points. With one, an axis has a single unit, so each is asked for in turn."""
    counted = 0
    for phase in ("train", "eval"):
        for updates in (False, True):
            chosen = f"select list(distinct run_id) from internal.curve_summaries where phase = '{phase}'"
            chosen += f" and counts_updates = {updates} and (phase = 'train' or reward_kind = 'evaluation')"
            [(run_ids,)] = connection.execute(chosen).fetchall()
            query = f"select * exclude (caveat) from reward_vs(phase := '{phase}', run_ids := {run_ids or []}{{}})"
            counted += assert_same_answer(connection, query.format(""), query.format(", budget := 1e30"))
    assert counted > 100


@pytest.mark.parametrize(
    "sources", [[DATA, TRAINERS], pytest.param([CORPUS], marks=needs_corpus)], ids=["samples", "corpus"]
)
def test_real_results(sources, tmp_path):
    with ingested(sources, tmp_path / "warehouse") as connection:
        assert assert_summaries_hold(connection) > 100
        assert_bins_give_the_curves_of_the_points(connection)


def random_rows(generator, count):
    """Steps that end on, beside and between the edges of bins, with ties, gaps, launches and bad numbers."""

    def rarely(chance=0.2):
        return generator.random(count) < generator.choice(
            [0, 0, 0, chance, chance, 1], p=[0.2] * 3 + [0.18] * 2 + [0.04]
        )

    last = generator.choice([0, 7, 200, 201, 400, 401, 1000, 1001, 2000, 40000, 99999, 10**12])
    steps = np.append(generator.integers(-1, last + 1, count - 1), last)
    launches = 1 + np.arange(count) * generator.integers(1, 4) // count
    rewards = generator.normal(launches * generator.choice([0, 30]))
    rewards[rarely()] = generator.choice([np.nan, np.inf])
    rows = pl.DataFrame({"step": np.sort(steps) if generator.random() < 0.8 else steps, "reward": rewards})
    rows = rows.with_columns(launch=launches, superseded=rarely(), env_step_estimated=rarely(), best_only=rarely())
    rows = rows.with_columns(logged_at=START + np.arange(count) * 1.7)
    if rows["step"].n_unique() < count:  # which of several at one step come last is not defined
        rows = rows.with_columns(launch=1)
    return rows.with_columns(pl.when(~rarely()).then(name).alias(name) for name in ("step", "reward", "logged_at"))


def random_run(generator):
    def pick(*choices):
        return choices[generator.integers(len(choices))]

    def blocks():
        return [random_rows(generator, pick(1, 2, 12, 300)) for _ in range(pick(0, 1, 1))]

    run = Run("run", mode=pick("train", "train", "train", "test"), reward_tag=pick(None, None, "a", "b"))
    run.started_at, run.inferred = pick(START, START, None), pick(set(), {"step_size"})
    run.step_scale = pick(None, None, StepScale("iteration", 24, 1), StepScale("update", 5))
    if pick(False, True):
        run.add_attribute("pause", "5.000", 100.0)
    for phase in ("train", "test"):
        for rows in blocks():
            columns = rows.select("reward", "launch", "superseded", "env_step_estimated", env_step="step")
            run.add_episodes(columns, phase=phase)
    run.episodes = frames.uniform_episodes(run)
    for tag in "ab":
        for rows in blocks():
            columns = rows.select("step", "logged_at", "launch", "superseded", value="reward")
            run.add_metrics(columns, tag=tag, step_unit=pick(*UNITS))
    if run.metrics and pick(False, False, False, True):  # as of a small event file beside a very large one
        frame, constants = run.metrics.pop()
        run.metrics.append(Rows(frame[:5], constants))
        run.slabs = [Segment("rest", len(frame[5:]), lambda: Rows(frame[5:], constants))] if len(frame) > 5 else []
    for rows in blocks():
        run.add_evaluations(rows, step_unit=pick(*UNITS))
    for rows in blocks():
        unit, saves = pick(*UNITS), rows.select("step", "reward", "superseded").head(12).iter_rows(named=True)
        run.checkpoints = [Checkpoint(step_unit=unit, **save) for save in saves]
    return run


@pytest.mark.parametrize("many_points", [2, 4096], ids=["as long curves", "as short curves"])
def test_random_runs(tmp_path, monkeypatch, many_points):
    monkeypatch.setattr("runlake.flows.summaries.curve._MANY_POINTS", many_points)
    monkeypatch.setattr("runlake.flows.read.parts.WAITING_ROWS", 1000)
    generator = np.random.default_rng(0)
    new = NewParts(tmp_path, StoredRows([], lambda part: tmp_path / part.name))
    runs = []
    for run_id in map(str, range(200)):
        run = random_run(generator)
        new.add(run_id, run, [frames.checkpoint_record(run_id, save) for save in run.checkpoints], Kept())
        row = {name: getattr(run, name) for name in ("name", "mode", "reward_tag", "started_at")}
        row |= dict(zip(("step_size_unit", "step_size", "step_offset"), run.step_scale or (), strict=False))
        runs.append(row | {"run_id": run_id, "inferred": ",".join(run.inferred), "config_id": str(int(run_id) // 4)})
    parts = [*new.write(), write_frames(tmp_path, "runs", [frames.from_records("runs", runs)], [])]
    for part in parts:
        (tmp_path / part.table).mkdir(exist_ok=True)
        (tmp_path / part.name).rename(tmp_path / part.path)
    with open_memory() as connection:
        connection.execute(definitions.script(definitions.common(), definitions.particular(tmp_path, parts, {})))
        assert assert_summaries_hold(connection) > 200
        variety = "select count(distinct basis), count(distinct run_jumps) from internal.curve_summaries"
        assert connection.execute(variety).fetchall() == [(4, 2)]
        assert_bins_give_the_curves_of_the_points(connection)


def stretch(folder, first, last, start):
    means = {step: float(step) for step in range(first, last + 1, 100)}
    EventFile(start).scalars(MEAN, means).scalars("time/fps", dict.fromkeys(means, 100.0)).write(folder)


def test_a_continuation_as_its_pieces_come_grow_and_go(lab):
    whole = "select point_count from run_summary join runs using (run_id) where path = 'PPO_2'"
    stretch(lab.results / "PPO_2", 5100, 9000, START + 10**5)
    lab.ingest()
    assert lab.column(whole) == [40]
    for last, count in ((4900, 89), (5500, 90)):
        stretch(lab.results / "PPO_1", 100, last, START)
        lab.ingest()
        assert (lab.column(whole), summarised_curves(lab.warehouse)) == ([count], 2)
    stretch(lab.results / "PPO_2", 5100, 9500, START + 10**5)
    lab.ingest()
    assert (lab.column(whole), summarised_curves(lab.warehouse)) == ([95], 2)
    [piece] = lab.column("select run_id from runs where path = 'PPO_1'")
    assert invoke("forget", piece, "--yes", "--warehouse", lab.warehouse).returncode == 0
    assert (lab.column(whole), summarised_curves(lab.warehouse)) == ([45], 1)


def test_an_append_to_a_run_in_segments(lab, monkeypatch):
    monkeypatch.setattr(log, "LARGE_BYTES", 0)
    monkeypatch.setattr(log, "SMALL_BYTES", 0)
    monkeypatch.setattr(resume, "SEGMENT_BYTES", 6000)
    monkeypatch.setattr(framing, "CHUNK_BYTES", 2000)
    for last in (1000, 1010):
        EventFile(START).scalars(MEAN, {step: float(step) for step in range(last)}).write(lab.results / "PPO_1")
        lab.ingest()
        assert summarised_curves(lab.warehouse) == 1
    assert sum(bool(part.slab) for part in Warehouse(lab.warehouse).current().parts) > 4


@pytest.mark.parametrize(("table", "scores"), [("curve_summaries", [3, 6]), ("episodes", [None, None])])
def test_damage_to_runs_whose_files_are_gone(lab, table, scores):
    monitor(lab.results / "a", [1, 2, 3])
    monitor(lab.results / "b", [4, 5, 6], START + 1000)
    lab.ingest()
    for name in "ab":
        shutil.rmtree(lab.results / name)
    monitor(lab.results / "c", [7, 8, 9], START + 2000)
    [file] = (Warehouse(lab.warehouse).current().path / table).iterdir()
    file.write_bytes(b"damaged")
    lab.ingest()
    assert lab.column("select final_reward from run_summary order by name") == [*scores, 9]
    assert lab.column("select count(*) from problems where code = 'rows_lost'") == [scores.count(None)]


def test_format_1_answers_the_same_before_and_after_its_upgrade(lab):
    shutil.unpack_archive(FIXTURES / "warehouses/format-1.zip", lab.warehouse)
    query = "select run_id, round(final_reward, 9), point_count from run_summary where point_count > 0 order by 1"
    before = lab.sql(query)
    lab.ingest()
    assert lab.sql(query) == before
    assert summarised_curves(lab.warehouse) >= len(before) > 0


def test_long_curves_in_and_out_of_order(lab):
    rewards = np.random.default_rng(0).normal(size=5000).tolist()
    for name, steps in (("PPO_1", range(1, 5001)), ("PPO_2", [*range(1, 4000), *range(9000, 7999, -1)])):
        EventFile(START + len(steps) * int(name[-1])).scalars(MEAN, dict(zip(steps, rewards, strict=True))).write(
            lab.results / name
        )
        rewards.reverse()
    with ingested([lab.results], lab.results.parent / "long") as connection:
        assert assert_summaries_hold(connection) == 2
