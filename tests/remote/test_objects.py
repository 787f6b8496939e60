"""The calls that the crawl, the readers and the export make."""

import importlib
import io
import random
import subprocess
import sys
import threading

import pytest

from helpers.s3 import free_ports, point_at, s3  # noqa: F401
from runlake.core import storage
from runlake.core.errors import RunlakeError

# ruff: noqa: F811

ODD = "a b/*[x]?+%20#é 結果::1.csv"


@pytest.fixture(params=[pytest.param("s3", marks=pytest.mark.slow), "file", "memory"])
def place(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3").url("out")
    return f"{request.param}://{tmp_path.as_posix()}/out"


def test_an_object_is_written_replaced_read_and_removed(place, tmp_path):
    url, other, local = f"{place}/a b/[x]é.csv", f"{place}/a b/xé.csv", tmp_path / "local[1]"
    assert (storage.exists(url), storage.read_bytes(url)) == (False, None)
    for content in (b"one", b"", b"three"):
        local.write_bytes(content)
        storage.upload(local, url)
        assert (storage.exists(url), storage.read_bytes(url)) == (True, content)
    storage.upload(local, other)
    assert sorted((entry.url, entry.size) for entry in storage.list_objects(place)) == [(url, 5), (other, 5)]
    assert [entry.url for entry in storage.list_objects(url)] == [url]
    storage.remove(url)
    storage.remove(url)
    assert (storage.exists(url), storage.exists(other)) == (False, True)
    with pytest.raises(FileNotFoundError):
        storage.list_objects(f"{place}/a")


def test_a_key_is_never_a_pattern(s3):
    s3.put(f"r/{ODD}", b"odd")
    (entry,) = storage.list_objects(s3.url("r"))
    assert entry.url == s3.url(f"r/{ODD}")
    with storage.open_url(entry.url) as stream:
        assert stream.read() == b"odd"


def test_a_stream_behaves_like_a_file(s3):
    dice = random.Random(0)
    content = dice.randbytes(700_000)
    s3.put("blob", content)
    with storage.open_url(s3.url("blob")) as stream, io.BytesIO(content) as model:
        for _ in range(60):
            to = dice.choice([(dice.randrange(710_000), 0), (-dice.randrange(700_000), 2), (dice.randrange(99), 1)])
            size = dice.choice([0, 1, 4096, 70_000, 300_000])
            assert stream.seek(*to) == model.seek(*to)
            assert (stream.read(size), stream.readline()) == (model.read(size), model.readline())
    with storage.open_url(s3.url("blob")) as stream:
        stream.seek(800_000)
        assert stream.read(1) == b""


def test_a_sniff_is_one_small_request_and_a_scan_is_few(s3):
    s3.put("blob", bytes(20 << 20))
    assert storage.read_start(s3.url("blob"), 65536) == bytes(65536)
    assert s3.taken() == [("GET", "blob", 65536)]
    with storage.open_url(s3.url("blob")) as stream:
        stream.read(65536)
        head, first = s3.taken()
        assert (head.method, first.method) == ("HEAD", "GET") and first.size < 80_000
        while stream.read(4096):
            pass
    requests = s3.taken()
    assert len(requests) <= 5 and first.size + sum(later.size for later in requests) == 20 << 20


def test_two_versions_of_an_object_are_never_joined(s3):
    s3.put("blob", b"a" * 200_000)
    with storage.open_url(s3.url("blob")) as stream:
        stream.read(10)
        s3.put("blob", b"b" * 200_000)
        with pytest.raises(storage.StoreError, match="replaced while"):
            stream.read()


def test_an_answer_that_breaks_off_is_asked_for_again(s3):
    s3.put("blob", b"0123456789")
    s3.before = lambda method, key: not s3.requests
    assert storage.read_bytes(s3.url("blob")) == b"0123456789"
    s3.before = lambda method, key: True
    with pytest.raises(storage.StoreError, match="does not answer"):
        storage.read_bytes(s3.url("blob"))


def test_a_request_that_is_told_to_slow_down_is_sent_again(s3, tmp_path):
    (tmp_path / "local").write_bytes(b"content")
    url = s3.url("r/blob")
    for call, expected in [
        (lambda: storage.upload(tmp_path / "local", url), None),
        (lambda: [stored.url for stored in storage.list_objects(s3.url("r"))], [url]),
        (lambda: storage.read_start(url, 4), b"cont"),
        (lambda: storage.read_bytes(url), b"content"),
    ]:
        s3.slow_downs = 1
        assert (call(), s3.slow_downs) == (expected, 0)


def test_the_number_of_attempts_is_the_clients_setting(s3, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    s3.slow_downs = 100
    with pytest.raises(storage.StoreError, match=r"answers 503 \(SlowDown\)"):
        storage.list_objects(s3.url("r"))
    assert s3.slow_downs == 98


def test_prefetched_objects_come_side_by_side_and_once(s3):
    for number in range(8):
        s3.put(f"r/{number}", b"%d" % number)
    entries = storage.list_objects(s3.url("r"))
    together = threading.Barrier(8, timeout=10)
    s3.before = lambda method, key: together.wait() < 0
    storage.prefetch(entries)
    assert [storage.open_url(entry.url, entry.version).read() for entry in entries] == [b"%d" % n for n in range(8)]
    assert [request.method for request in s3.taken()] == ["LIST"] + ["GET"] * 8


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:hunter2@bucket/results",
        "s3://id:12/hunter2@bucket/results",
        "sftp://me:hunter2/x@127.0.0.1/results",
        "https://hunter2@127.0.0.1/results",
        "s3://bucket/a.csv?X-Amz-Signature=hunter2",
        "az://box/results?sv=1&sig=hunter2",
        "simplecache::s3://id:hunter2@bucket/results",
        "zip://a::s3://id:hunter2@bucket/a.zip",
    ],
)
def test_a_url_with_a_credential_is_refused_and_not_repeated(url):
    with pytest.raises(RunlakeError) as caught:
        storage.normalise(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("url", ["s3://b/lr=0.1/me@2024:01/what?", "abfs://box@account/x", "sftp://me@127.0.0.1:22/x"])
def test_other_urls_are_kept(url):
    assert storage.normalise(url + "/") == url


def test_a_missing_package_is_named(monkeypatch):
    point_at(monkeypatch, free_ports(1)[0])
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(importlib.import_module("fsspec.registry")._registry, "s3", raising=False)
    with pytest.raises(RunlakeError, match=r'pip install "\.\[s3\]"'):
        storage.list_objects("s3://lab/results")
    with pytest.raises(RunlakeError, match="nonsense:// URLs cannot be used"):
        storage.list_objects("nonsense://lab/results")


def test_importing_it_loads_no_fsspec():
    check = "import sys, runlake.core.storage; sys.exit('fsspec' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
