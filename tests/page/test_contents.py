"""The data that the page is given, and how a report is cut to its size."""

import base64
import gzip
import json
import os

import pytest

from helpers.browser import tab_at
from helpers.pictures import connected, sweep
from helpers.rows import Rows
from runlake.core.errors import RunlakeError
from runlake.report.output import save
from runlake.report.page import write
from runlake.report.page.series import Window, all_series, series_of_runs

pytestmark = pytest.mark.slow


def test_a_long_curve_becomes_means_and_a_short_one_keeps_every_point():
    rows = Rows()
    for run_id in ("long", "short", "updates", "wide"):
        rows.run(run_id, reward_tag="score" if run_id == "updates" else None)
    rows.episodes("long", [0, 2, 10, 20, 100, 300], [10, 20, 30, 40, 50, 60])
    rows.episodes("short", [9, 1, 5], [10, 10, 20])
    rows.add("metrics", run_id="updates", tag="score", step=[5, 6], step_unit="update", value=[1, 2])
    rows.episodes("wide", [0, 1.23456789e-7, -1e-30, 987654321.4, 1 / 3], [1, 2, 3, 4, 123456789012])
    connection = connected(rows)
    found = {
        one["run_id"]: (one["unit"], one["point_count"], one["steps"] or one["logged"], one["value"])
        for one in series_of_runs(connection, ["long", "short", "updates"], "train", 3)
    }
    assert found == {
        "long": (None, 6, [15, 35, 55], [1, 15, 200]),
        "short": (None, 3, [10, 10, 20], [9, 1, 5]),
        "updates": ("update", 2, [5, 6], [1, 2]),
    }
    (zoomed,) = series_of_runs(connection, ["long"], "train", 3, Window("steps", 35, 60))
    assert zoomed["value"] == [20, 100, 300]

    rounded = all_series(connection, "rewards", 1000)[-1]
    assert rounded["value"] == [0, 1.23457e-7, -1e-30, 987654321, 0.333333] and rounded["steps"][-1] == 123456789012


def test_a_metric_counts_the_values_that_cannot_be_drawn():
    rows = Rows()
    rows.run("a")
    rows.add("metrics", run_id="a", tag=["fps", "loss", "loss"], step=[1, 1, 2], value=[1, 2, float("nan")])
    connection = connected(rows)
    assert [one["not_finite"] for one in all_series(connection, "metrics", 10)] == [None, 1]
    assert series_of_runs(connection, ["a"], "tag:loss", 10)[0]["not_finite"] == 1


def test_a_continued_training_has_the_points_of_all_its_pieces():
    rows = Rows()
    rows.run("whole")
    rows.run("start", part_of="whole", continued_at=25)
    rows.run("log", part_of="whole")
    for run_id, steps in (("start", [10, 20, 30]), ("whole", [30, 40])):
        rows.episodes(run_id, steps, steps)
        rows.add("metrics", run_id=run_id, tag="loss", step=steps, step_unit="env_step", value=steps)
    rows.add("metrics", run_id="log", tag=["loss", "fps"], step=5, step_unit="env_step", value=7)
    connection = connected(rows)
    found = [
        series_of_runs(connection, ["whole"], quantity, 100)[0]["value"]
        for quantity in ("train", "tag:loss", "tag:fps")
    ]
    assert found == [[10, 20, 30, 40], [10, 20, 30, 40], [7]]
    assert [one["value"] for one in all_series(connection, "metrics", 100) if one["run_id"] == "whole"] == [
        [7],
        found[1],
    ]


def test_what_does_not_fit_is_cut_and_named_and_errors_are_kept(browser, tmp_path, monkeypatch):
    connection = sweep(runs=300, episodes=40)
    connection.execute("""insert into problems by name
        select if(i = 499, 'error', 'info') as severity, 'bad_row' as code, sha256(i::varchar) as message
        from range(500) t(i)""")
    most = len(write.page_html(None)) + 100_000 + 60_000
    monkeypatch.setattr(write, "MOST_BYTES", most)
    write.write_report(connection, path := tmp_path / "report.html")
    assert most - 110_000 < path.stat().st_size < most - 95_000

    with tab_at(browser, path.as_uri()) as tab:
        tab.open(show="groups")
        notes = tab.page.text_content("#thinned")
        parts = json.loads(tab.page.text_content("#data"))
        findings = json.loads(gzip.decompress(base64.b64decode(parts["findings"])))
        assert f"Only {len(findings)} of 500 fit: health findings and problems" in notes
        assert findings[0]["severity"] == "error" and "Rewards: 300 curves averaged down to" in notes
        best = tab.charts()[0]["lines"][0]
        assert (best["label"], best["x"][-1]) == ("PPO lr=0.03", 20_000)
        tab.open(screen="run", id="run00000")
        assert "No findings, or left out of this file." in tab.text() and "No checkpoints." in tab.text()


def test_an_empty_warehouse(browser, tmp_path):
    write.write_report(Rows().connection, path := tmp_path / "report.html")
    with tab_at(browser, path.as_uri()) as tab:
        assert "has no runs" in tab.open().text() and "No findings" in tab.open(screen="health").text()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report.html"
    save(path, b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RunlakeError, match=r"report\.html: No space left"):
        save(path, b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("report.html", b"old")]
