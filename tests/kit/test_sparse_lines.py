"""JSON Lines in which most lines lack most keys."""

import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from helpers.formats import file_of
from runlake.readers import Episodes, Evaluations, FolderReader, JsonLines, Tags, read_folder
from runlake.transforms.formats import records

WIDE = {f"loss/{number}": number + 0.5 for number in range(300)}


class Acme(FolderReader):
    name = "acme"
    log = JsonLines("log.jsonl", step=["step"], time="time")
    tags = Tags({".*": "env_step"}, episodes=[Episodes("reward", "length")], evaluations=[Evaluations("eval_reward")])


def text_of(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_memory_follows_the_values():
    lines = [{"step": step, "reward": 1} for step in range(5000)]
    table = records.read_records(file_of(text_of([{"step": 0} | WIDE, *lines])))
    assert table.frame.columns == ["step", "reward"]
    assert [len(column.values) for column in table.sparse.values()] == [1] * 300
    assert table.numbers("LOSS/7").head(2).to_list() == [7.5, None]


@pytest.mark.slow
@pytest.mark.parametrize("reader", [None, Acme()])
def test_many_short_lines_and_a_wide_one_load(tmp_path, reader):
    lines = [{"step": step, "reward": 2} for step in range(70_000)]
    lines.insert(100, {"step": 99} | WIDE)
    (tmp_path / "log.jsonl").write_text(text_of(lines))
    content = read_folder(tmp_path, reader)
    [found] = content.runs
    assert content.problems == []
    assert found.metrics.filter(tag="reward")["value"].sum() == 140_000
    assert dict(found.metrics.filter(pl.col("tag") != "reward", step=99).select("tag", "value").rows()) == WIDE


@pytest.mark.parametrize(
    ("name", "step", "reader"),
    [("log.jsonl", "step", None), ("log.jsonl", "step", Acme()), ("progress.json", "time/total_timesteps", None)],
)
def test_a_file_reads_the_same_once_it_is_large(tmp_path, monkeypatch, name, step, reader):
    lines = [{step: 0, "first": 3, "note": "text", "nothing": None, "time/fps": 7, "rollout/ep_rew_mean": 1}]
    for seed in (1, 2):
        for number in (*range(1, 9), *range(6, 14)):
            lines += [{step: number, "seed": seed, "loss": number / 7}] * (number % 4 == 0)
            lines.append({step: number, "seed": seed, "reward": number * seed})
        lines.append({step: 14, "seed": seed, "eval_reward": 5, "time": 1.7e9 + seed, "length": 3, "odd": "lost"})
        lines += [{step: 15, "seed": seed, "odd": float("nan")}, {step: 16, "seed": seed, "odd": 2}]
    (tmp_path / name).write_text(text_of(lines))
    small = read_folder(tmp_path, reader)
    monkeypatch.setattr(records, "SMALL_CELLS", 0)
    large = read_folder(tmp_path, reader)
    assert sorted(large.problems, key=str) == sorted(small.problems, key=str)
    assert small.runs
    for one, other in zip(small.runs, large.runs, strict=True):
        assert (one.run.marks, one.run.started_at) == (other.run.marks, other.run.started_at)
        for table in ("metrics", "episodes", "evaluations"):
            assert_frame_equal(getattr(one, table), getattr(other, table), check_row_order=False)
