import json

import pyarrow.parquet as pq
import pytest

from helpers.export import exported, leave_out_slow_views, with_views
from helpers.results import monitor

quick = pytest.fixture(scope="module", autouse=True)(leave_out_slow_views)


def rows(lab, name):
    return pq.read_table(lab.folder / "bi" / f"{name}.parquet").to_pylist()


def test_nan_and_infinity_become_null_and_keep_their_rows(lab):
    monitor(lab.results / "a", [1, "nan", "inf", 4])
    lab.ingest()
    assert lab.column("select count(*) from episodes where not isfinite(reward)") == [2]
    exported(lab)
    assert [row["reward"] for row in rows(lab, "episodes")] == [1, None, None, 4]


def test_settings_have_one_row_a_run_and_no_guessed_number(lab):
    settings = {
        "plain": {"lr": 0.001, "policy": {"gamma": 0.9, "discount": "0.90"}},
        "odd": {"learning_rate": "lin_0.001", "actor": {"batch_size": 32}, "critic": {"batch_size": 64}},
        "bare": {},
    }
    for name, values in settings.items():
        (lab.results / name).mkdir()
        (lab.results / name / "progress.txt").write_text("Epoch\tAverageEpRet\tTotalEnvInteracts\n0\t1.0\t100\n")
        if values:
            (lab.results / name / "config.json").write_text(json.dumps({"exp_name": name, **values}))
    lab.ingest()
    exported(lab)
    paths = dict(lab.sql("select run_id, path from runs"))
    found = {paths[row.pop("run_id")]: row for row in rows(lab, "run_settings")}
    assert {name: {key: value for key, value in row.items() if value} for name, row in found.items()} == {
        "plain": {"learning_rate": 0.001, "learning_rate_text": "0.001", "gamma": 0.9, "gamma_text": "0.9"},
        "odd": {"learning_rate_text": "lin_0.001", "batch_size_text": "actor.batch_size=32; critic.batch_size=64"},
        "bare": {},
    }


def test_awkward_view_names_get_plain_files_of_their_own(lab):
    names = [
        "../out",
        "/abs",
        "a\\b",
        "NUL",
        ".runlake-export",
        "it's",
        "É",
        "é",
        "x" * 300,
        "run_settings",
        "Data_Dictionary",
        "奖励 v2",
    ]
    monitor(lab.results / "a", [1])
    with_views(lab, many=";\n".join(f'create view "{name}" as select {n} as n' for n, name in enumerate(names)))
    before = set(lab.folder.iterdir())
    result = exported(lab)
    assert result.failures == []
    assert set(lab.folder.iterdir()) - before == {lab.folder / "bi"}
    files = {row["table_name"]: row["file"] for row in rows(lab, "data_dictionary") if row["column_name"] == "n"}
    assert [rows(lab, files[name].removesuffix(".parquet")) for name in names] == [
        [{"n": n}] for n in range(len(names))
    ]
    assert len({name.casefold() for name in result.rows}) == len(result.rows)
    assert [name for name in names if files[name] == f"{name}.parquet"] == ["É", "奖励 v2"]
    assert "run_id" in rows(lab, "run_settings")[0]
    assert not exported(lab).changed


@pytest.mark.slow
def test_a_failing_view_is_reported_and_costs_no_other_file(lab):
    monitor(lab.results / "a", [1])
    with_views(lab, fragile="select if(reward > 5, error('too good'), reward) as r from episodes", sound="from runs")
    assert exported(lab).failures == []
    monitor(lab.results / "b", [9], start=1_800_000_000)
    lab.ingest()
    done = lab.invoke("export", "bi")
    assert done.returncode == 3
    assert "The view fragile was not exported" in done.stderr and "too good" in done.stderr
    assert len(rows(lab, "sound")) == len(rows(lab, "runs")) == 2
    assert not (lab.folder / "bi" / "fragile.parquet").exists(), "its old rows would pass for new"
    assert "fragile" not in {row["table_name"] for row in rows(lab, "data_dictionary")}
    again = exported(lab)
    assert (again.changed, len(again.failures)) == (False, 1)


@pytest.mark.slow
def test_a_view_that_failed_is_tried_again(lab):
    monitor(lab.results / "a", [1])
    notes = lab.folder / "notes.csv"
    notes.write_text("note\nhello\n")
    with_views(lab, notes=f"from read_csv('{notes.as_posix()}', header = true)")
    notes.unlink()
    assert len(exported(lab).failures) == 1
    notes.write_text("note\nback\n")
    assert exported(lab).failures == []
    assert rows(lab, "notes") == [{"note": "back"}]
    assert "notes" in {row["table_name"] for row in rows(lab, "data_dictionary")}


@pytest.mark.slow
def test_a_tag_reaches_the_next_export(lab):
    monitor(lab.results / "a", [1, 2])
    lab.ingest()
    exported(lab)
    lab.invoke("tag", "a", "note=wider platform")
    exported(lab)
    assert [row["note"] for row in rows(lab, "run_labels")] == ["wider platform"]
