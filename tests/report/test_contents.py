import os

import pytest

from helpers.pictures import connected, sweep
from helpers.rows import Rows
from runlake.core.errors import RunlakeError
from runlake.report.output import save
from runlake.report.page.contents import Contents, to_json
from runlake.report.page.run_curves import read_run_curves

pytestmark = pytest.mark.slow


def test_a_long_curve_becomes_means_and_a_short_one_keeps_every_point():
    rows = Rows()
    for run_id in ("long", "short", "updates"):
        rows.run(run_id, reward_tag="score" if run_id == "updates" else None)
    rows.episodes("long", [0, 2, 10, 20, 100, 300], [10, 20, 30, 40, 50, 60])
    rows.episodes("short", [9, 1, 5], [10, 10, 20])
    rows.add("metrics", run_id="updates", tag="score", step=[5, 6], step_unit="update", value=[1, 2])
    found = {
        run_id: (series.axis_title, series.logged, list(series.x), list(series.reward))
        for run_id, (series,) in read_run_curves(connected(rows), 3).items()
    }
    assert found == {
        "long": ("Environment steps", 6, [15, 35, 55], [1, 15, 200]),
        "short": ("Environment steps", 3, [10, 10, 20], [9, 1, 5]),
        "updates": ("Logged step (update)", 2, [5, 6], [1, 2]),
    }


def test_rounding_keeps_small_and_large_numbers():
    rows = Rows()
    rows.run("wide")
    rows.episodes("wide", [0, 1.23456789e-7, -1e-30, 987654321.4, 1 / 3], [1, 2, 3, 4, 123456789012])
    (series,) = Contents(connected(rows), 10**6).gather()["run_curves"]["wide"]
    assert series["reward"] == [0, 1.23457e-7, -1e-30, 987654321, 0.333333]
    assert series["x"][-1] == 123456789012


def test_what_does_not_fit_is_cut_and_named_and_errors_are_kept():
    connection = sweep(runs=300, episodes=20)
    connection.execute("""insert into problems by name
        select if(i = 499, 'error', 'info') as severity, repeat('é', 5000) as message from range(500) t(i)""")
    data = Contents(connection, 100_000).gather()
    notes = "\n".join(data.pop("thinned"))
    assert 80_000 < len(to_json(data).encode()) < 102_000
    assert data["problems"]["rows"][0][1] == "error"
    assert f"Only {len(data['runs']['rows'])} of 300 fit: runs" in notes
    assert f"Only {len(data['problems']['rows'])} of 500 fit: problems" in notes
    best = data["comparisons"][0]["curves"][0]
    assert (best["label"], best["x"][-1]) == ("PPO · lr=0.03", 10_000)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report.html"
    save(path, b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RunlakeError, match=r"report\.html: No space left"):
        save(path, b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("report.html", b"old")]
