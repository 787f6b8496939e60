"""Ingests from, and exports to, a real S3 server."""

import io
import threading
import traceback

import polars as pl
import pytest

from helpers.events import EventFile
from helpers.lake import DATA, read
from helpers.results import START, assert_same_rows, monitor, table
from helpers.s3 import KEY, SECRET, s3  # noqa: F401
from runlake.core import storage
from runlake.core.errors import RunlakeError
from runlake.transforms.kit.events import log, resume
from runlake.transforms.readers import registry, revision, revision_of_all

# ruff: noqa: F811


def put_run(s3, lab, key, rewards, start=START, name="0.monitor.csv"):
    s3.put(f"{key}/{name}", monitor(lab.folder / "scratch", rewards, start).read_bytes())


def put_sniffed_run(*arguments):
    """Unlike a numbered one, this file is not known by its name."""
    put_run(*arguments, name="monitor.csv")


def by_place(tables):
    """Ids and sources differ between a disk and a bucket, so name each run by its path."""
    runs = tables["runs"]
    names = dict(runs.select("run_id", pl.format("{} {} {}", "path", "name", pl.col("behavior").fill_null(""))).rows())
    ids = pl.col("^(run_id|parent_run_id|duplicate_of)$").replace(names)
    return {name: frame.with_columns(ids).drop("source", strict=False) for name, frame in tables.items()}


def test_a_bucket_gives_the_rows_of_a_disk(s3, lab):
    s3.put_folder(DATA, "results")
    result = lab.ingest(s3.url("results"))
    assert {"sb3", "joyrl", "ml-agents"} <= result.frameworks.keys()
    assert_same_rows(by_place(lab.tables()), by_place(read(DATA)))
    assert {request.method for request in s3.taken()} == {"LIST", "GET"}


def test_more_than_a_page_is_listed_once_and_only_changes_are_fetched(s3, lab):
    for number in range(105):
        monitor(lab.results / f"run{number:03}", [number], START + number)
        for step in range(9):
            (lab.results / f"run{number:03}/policy{step}.pt").touch()
    s3.put_folder(lab.results, "results")
    assert lab.ingest(s3.url("results")).runs_read == 105
    files = [f"results/run{number:03}/0.monitor.csv" for number in range(105)]
    assert sorted(request[:2] for request in s3.taken()) == [("GET", key) for key in files] + [("LIST", "")] * 2

    put_run(s3, lab, "results/run003", [3], START + 3)  # uploaded again, as it was
    assert lab.ingest(s3.url("results")).ingest_id is None
    assert [request.method for request in s3.taken()] == ["LIST"] * 2

    put_run(s3, lab, "results/run104", [104, 1000], START + 104)
    s3.delete(files[0])
    result = lab.ingest(s3.url("results"))
    assert (result.runs_read, result.runs_missing) == (1, 1)
    assert [request[:2] for request in s3.taken()] == [("LIST", ""), ("LIST", ""), ("GET", files[104])]
    assert lab.column("select sum(reward) from episodes") == [sum(range(105)) + 1000]


def test_keys_are_names_and_what_a_disk_skips_is_skipped(s3, lab):
    kept = ["a b", "a*", "a[b]", "ab", "結果 é", "100%25+?", "Library", "double//slash"]
    skipped = [".git/x", "env/x", "conda/x", "export/x", "unity/Library/x", "left/Library/x", "old/x"]
    for number, key in enumerate([*(f"r [1]/{name}" for name in kept + skipped), "r [1]2/x"]):
        put_run(s3, lab, key, [number], START + number)
    marks = ["env/pyvenv.cfg", "conda/conda-meta/history", "export/.runlake-export.json", "unity/Assets/"]
    for key in [*marks, "left/Library/ArtifactDB", "", "ab/", "empty/", "ab_$folder$", "ab/._0.monitor.csv"]:
        s3.put(f"r [1]/{key}", b"")
    lab.configure('exclude = ["old"]')
    assert not lab.ingest(s3.url("r [1]/")).problems
    rows = lab.sql("select path, reward from runs join episodes using (run_id) order by reward")
    assert rows == [(name.replace("//", "/"), number) for number, name in enumerate(kept)]
    assert lab.ingest(s3.url("r [1]")).ingest_id is None


def test_a_url_can_name_one_object(s3, lab):
    put_run(s3, lab, "run", [1, 2])
    s3.put("run/0.monitor.csv.bak", b"r,l,t\n5,1,1\n")
    lab.ingest(s3.url("run/0.monitor.csv"))
    assert lab.column("select reward from episodes order by 1") == [1, 2]
    assert lab.ingest(s3.url("run/0.monitor.csv")).ingest_id is None


def test_objects_are_sniffed_and_read_side_by_side(s3, lab):
    for number in range(8):
        put_sniffed_run(s3, lab, f"results/run{number}", [number] * 10_000, START + number)
    together = threading.Barrier(8, timeout=20)
    s3.before = lambda method, key: method == "GET" and together.wait() < 0
    assert lab.ingest(s3.url("results")).runs_read == 8
    assert [request.method for request in s3.taken()] == ["LIST"] + ["GET"] * 16


def test_of_a_large_event_file_that_grew_only_the_end_is_fetched(s3, lab, monkeypatch):
    for module, name, value in [(log, "LARGE_BYTES", 0), (log, "SMALL_BYTES", 0), (resume, "SEGMENT_BYTES", 2**21)]:
        monkeypatch.setattr(module, name, value)
    events = EventFile()
    for total in (4000, 4010):
        for step in range(len(events.records) // 2, total):
            events.scalar("loss", step, step).values(
                [{"tag": "picture", "image": {"encoded_image_string": bytes(2400)}}]
            )
        s3.put(f"run/{events.name}", bytes(events))
        s3.taken()
        assert not lab.ingest(s3.url("run")).problems
        assert lab.sql("select count(*), sum(value) from metrics") == [(total, sum(range(total)))]
    assert sum(request.size for request in s3.taken()) < len(bytes(events)) / 2


def test_an_export_goes_to_a_bucket_and_is_no_source(s3, lab):
    put_run(s3, lab, "all/run", [1, 2])
    s3.put("all/bi/mine.txt", b"mine")
    for rewards in ([1, 2], [1, 2, 3]):
        put_run(s3, lab, "all/run", rewards)
        lab.ingest(s3.url("all"))
        done = lab.command("export", s3.url("all/bi"))
        assert done.returncode == 0, done.stderr
        assert pl.read_parquet(io.BytesIO(s3.get("all/bi/episodes.parquet")))["reward"].to_list() == rewards
    s3.taken()
    assert lab.ingest(s3.url("all")).ingest_id is None
    assert [request.method for request in s3.taken()] == ["LIST"]
    assert s3.get("all/bi/mine.txt") == b"mine"
    done = lab.command("export", "s3://absent/bi")
    assert done.returncode == 1 and "has no bucket of that name" in done.stderr


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "refuses access .SignatureDoesNotMatch"),
        ("AWS_ACCESS_KEY_ID", "hunter2", "refuses access .InvalidAccessKeyId"),
        ("AWS_ACCESS_KEY_ID", "hunter2\nx", "HTTPClientError"),
        ("AWS_ACCESS_KEY_ID", "", "no usable credentials"),
        ("AWS_PROFILE", "absent", "no usable credentials"),
    ],
)
def test_wrong_credentials_change_nothing_and_are_not_shown(s3, lab, monkeypatch, name, value, words):
    put_run(s3, lab, "results/run", [1])
    lab.ingest(s3.url("results"))
    with monkeypatch.context() as patch, pytest.raises(RunlakeError, match=words) as caught:
        patch.setenv(name, value)
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        lab.ingest(s3.url("results"))
    shown = "".join(traceback.format_exception(caught.value))
    assert not any(secret in shown for secret in ("hunter2", KEY, SECRET))
    assert lab.ingest(s3.url("results")).ingest_id is None
    assert lab.column("select source_state from runs") == ["present"]
    stored = [file.read_bytes() for file in lab.warehouse.rglob("*") if file.is_file()]
    assert not any(secret in f"{stored} {lab.tables()['runs'].rows()}" for secret in (KEY, SECRET))


def test_a_url_with_a_password_is_refused_before_prefect_starts(s3, lab):
    done = lab.command("ingest", "s3://id:hunter2@lab/results", "--prefect")
    assert done.returncode == 1 and "may hold no user" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr and not s3.taken() and not lab.warehouse.exists()


def test_a_missing_prefix_or_bucket_is_an_error_and_a_lost_bucket_loses_no_run(s3, lab):
    with pytest.raises(RunlakeError, match="does not exist"):
        lab.ingest(s3.url("absent"))
    client = s3.server.client
    client.create_bucket(Bucket="brief")
    client.put_object(Bucket="brief", Key="0.monitor.csv", Body=monitor(lab.results, [1]).read_bytes())
    lab.ingest("s3://brief")
    client.delete_object(Bucket="brief", Key="0.monitor.csv")
    client.delete_bucket(Bucket="brief")
    with pytest.raises(RunlakeError, match="has no bucket of that name"):
        lab.ingest("s3://brief")
    assert lab.column("select source_state from runs") == ["present"]


def test_an_ingest_outlasts_a_slow_down_in_listing_sniffing_and_reading(s3, lab):
    put_sniffed_run(s3, lab, "results/run", [1] * 10_000)

    def slow_down_the_next(method, key):
        s3.slow_downs = 1

    s3.slow_downs, s3.before = 3, slow_down_the_next  # three are more than s3fs's own attempts
    assert not lab.ingest(s3.url("results")).problems
    assert [request.method for request in s3.taken()] == ["LIST", "GET", "GET"]
    assert lab.column("select count(*) from episodes") == [10_000]


@pytest.mark.parametrize(("answered", "attempts"), [(0, 2), (1, 4), (2, 12)], ids=["listing", "sniffing", "reading"])
def test_a_server_that_hangs_gets_so_many_attempts(s3, lab, monkeypatch, answered, attempts):
    """The times in docs/scale.md are these numbers, times AWS_MAX_ATTEMPTS, times the client's timeout."""
    put_sniffed_run(s3, lab, "results/run", [1] * 10_000)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    monkeypatch.setattr("fsspec.config.conf", {"s3": {"config_kwargs": {"read_timeout": 0.3}}})
    asked, over = [], threading.Event()
    s3.before = lambda method, key: asked.append(key) or (len(asked) > answered and over.wait())
    try:
        with pytest.raises(RunlakeError, match=r"does not answer \(\w*Timeout"):
            lab.ingest(s3.url("results"))
    finally:
        over.set()
    assert len(asked) - answered == attempts


@pytest.mark.parametrize("change", ["rule", "reader"])
def test_archived_objects_keep_their_rows_and_are_read_again_once_restored(s3, lab, monkeypatch, request, change):
    monitor(lab.results / "whole", [1, 2])
    monitor(lab.results / "part", [3, 4], START + 1)
    monitor(lab.results / "part", [5] * 10_000, START + 1.1, "1.monitor.csv")
    table(lab.results / "mine.csv", [6, 7])
    events = EventFile()
    for step in range(3):
        events.scalar("rollout/ep_rew_mean", step, step)
    (lab.results / "events").mkdir()
    (lab.results / "events" / events.name).write_bytes(bytes(events))
    s3.put_folder(lab.results, "r")
    lab.ingest(s3.url("r"))
    before = lab.tables()

    s3.archived = {"r/whole/0.monitor.csv", "r/part/1.monitor.csv", "r/mine.csv", f"r/events/{events.name}"}
    storage._held.clear()  # as in a new process
    assert lab.ingest(s3.url("r")).ingest_id is None
    if change == "rule":
        lab.configure('[[rules]]\npath = "**"\nseed = 7')
    else:
        for reader in registry().readers.values():
            monkeypatch.setattr(reader, "version", "better")
        for cached in (revision, revision_of_all):
            cached.cache_clear()
            request.addfinalizer(cached.cache_clear)
    result = lab.ingest(s3.url("r"))
    assert result.has_errors and not result.runs_missing
    kept = {name: lab.tables()[name] for name in ("episodes", "metrics", "configs")}
    assert_same_rows(
        {name: rows.with_columns(kept_from=pl.lit(None, pl.String)) for name, rows in kept.items()}, before
    )
    assert lab.sql("select source_state, seed from runs") == [("present", 7 if change == "rule" else None)] * 4
    assert lab.column("select count(distinct path) from problems where message like '%is archived%'") == [4]
    assert lab.ingest(s3.url("r")).ingest_id is None

    s3.archived = set()
    assert lab.ingest(s3.url("r")).runs_read == 4
    restored, lab.warehouse = lab.tables(), lab.folder / "fresh"
    lab.ingest(s3.url("r"))
    assert_same_rows(restored, lab.tables())


def test_a_short_outage_is_ridden_out_and_a_stopped_server_publishes_nothing(s3, lab, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")  # the client waits seconds between its attempts
    for number in range(4):
        # It is too long to be kept from a sniff.
        put_sniffed_run(s3, lab, f"results/run{number}", [number] * 10_000, START + number)

    def after_sniffs():
        return sum(request.method == "GET" for request in s3.requests) - 4

    s3.before = lambda method, key: 0 <= after_sniffs() < 8  # more than one request's own attempts
    assert not lab.ingest(s3.url("results")).problems
    before = lab.tables()
    assert before["episodes"].height == 40_000

    for number in range(4):
        put_sniffed_run(s3, lab, f"results/run{number}", [number] * 10_001, START + number)
    s3.taken()
    s3.before = lambda method, key: after_sniffs() >= 0 and key.endswith("3/monitor.csv") and s3.server.close()
    done = lab.command("ingest", s3.url("results"))
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert "Nothing was published" in done.stderr and f"127.0.0.1:{s3.port} does not answer" in done.stderr
    with pytest.raises(RunlakeError, match="does not answer"):
        lab.ingest(s3.url("results"))
    assert_same_rows(lab.tables(), before)
