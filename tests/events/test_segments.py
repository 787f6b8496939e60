"""Large files, with the thresholds turned down: the same rows, and no work done twice."""

import json

import polars as pl
import pytest

from helpers.events import START, EventFile, claim_of, metrics_of, read_files
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.kit.events import log, read_events, resume
from runlake.transforms.kit.pairing import paired
from runlake.transforms.model.files import TransientError
from runlake.transforms.model.run import Run


class Store:
    """Keeps segments and the resume state between reads, as an ingest does, and compares each read with a plain one."""

    def __init__(self, monkeypatch, held):
        self.state, self.segments, self.held = {}, {}, held
        decode = resume.decode_segment
        monkeypatch.setattr(resume, "decode_segment", lambda *given: self.decoded.append(given[2]) or decode(*given))

    def large(self, patch):
        self.decoded, self.loaded = [], 0
        for module, name, value in [
            (log, "LARGE_BYTES", 0),
            (log, "SMALL_BYTES", 0),
            (log, "HELD_BYTES", self.held),
            (resume, "SEGMENT_BYTES", 6000),
            (framing, "CHUNK_BYTES", 2000),
        ]:
            patch.setattr(module, name, value)

    def recall(self, key, columns, rows):
        if key in self.segments:
            time = (pl.col("logged_at") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
            return self.segments[key].with_columns(time).select(columns)[rows.start : rows.stop].to_arrow()

    def read(self, *paths, unit=None):
        self.decoded = []
        plain, rows, problems = read_files(*paths, step_unit=unit, histograms=["h"])
        with pytest.MonkeyPatch.context() as patch:
            self.large(patch)
            claim, run = claim_of(*paths, memo=self.state, recall_rows=self.recall), Run("run")
            found = read_events(claim, claim.files, keep=["r"], histograms=["h"])
            found.add_to(run, unit)
            assert found.series("r").equals(plain.series("r"))
            for segment in run.slabs:
                if segment.key not in self.segments:
                    self.loaded += 1
                    self.segments[segment.key] = metrics_of(Run("run", slabs=[segment]))
                assert segment.size == self.segments[segment.key].height
            decoded = list(self.decoded)
            for other in plain.tags:
                assert found.beside("r", other).equals(paired(plain.series("r"), plain.series(other)))
            self.decoded = decoded
        self.segments = {segment.key: self.segments[segment.key] for segment in run.slabs}
        self.state = json.loads(json.dumps(claim.memo))
        stored = pl.concat(self.segments.values())
        assert stored.sort("tag", maintain_order=True).equals(rows.sort("tag", maintain_order=True))
        assert [problem for file in claim.files for problem in file.problems] == problems
        for name in ("tags", "texts", "hparams", "started_at", "ended_at", "max_step", "start_fingerprints"):
            assert getattr(found, name) == getattr(plain, name)
        assert found.histograms["h"].equals(plain.histograms["h"])


@pytest.fixture(params=[0, 2**20], ids=["nothing held", "all held"])
def store(monkeypatch, request):
    return Store(monkeypatch, request.param)


def grow(file, steps, shift=0):
    for step in steps:
        file.scalar("r", step, step + shift, time=file.time + 0.1234567)
        file.tensor("t", step, step, named=step == steps[0] and len(file.records) < 9)
    return file


def begin(shift=0):
    return grow(EventFile().text("note", "hi").hparams({"lr": 0.1}).histogram("h", 1, [1, 2]), range(1, 400), shift)


def test_an_append_reads_only_the_end(store, tmp_path):
    file = begin()
    store.read(file.write(tmp_path))
    count = len(store.segments)
    assert count > 4
    assert len(store.decoded) == (count if store.held else 2 * count)

    store.read(file.write(tmp_path))
    assert (store.decoded, store.loaded) == ([], 0)

    size = len(bytes(file))
    store.read(grow(file, range(400, 410)).write(tmp_path))
    assert min(store.decoded) > size - 8000
    assert store.loaded in (1, 2)


def test_a_cut_tail_is_completed_later(store, tmp_path):
    file = begin()
    path = file.write(tmp_path)
    for size in (7_001, 7_001, 7_990, 20_000, None):
        path.write_bytes(bytes(file)[:size])
        store.read(path)


def test_a_rewritten_file_is_read_again(store, tmp_path):
    store.read(begin().write(tmp_path))
    store.read(begin(shift=1).write(tmp_path))
    store.read(grow(begin(shift=2), range(400, 410)).write(tmp_path))
    assert store.loaded == len(store.segments)


def test_damage_is_still_reported_when_its_segment_is_skipped(store, tmp_path):
    file = begin()
    file.records[200] = b"?" + file.records[200][1:]
    store.read(file.write(tmp_path))
    store.read(file.write(tmp_path))
    assert store.decoded == []
    store.read(grow(file, [400]).write(tmp_path))


def test_a_resume_or_another_unit_replaces_only_the_segments_that_change(store, tmp_path):
    first = begin().write(tmp_path)
    store.read(first)
    second = grow(EventFile(START + 9000), range(390, 420)).write(tmp_path)
    store.read(first, second)
    assert store.loaded in (2, 3)
    store.read(first, second, unit="env_step")
    assert store.loaded == len(store.segments)


def test_lost_segments_are_decoded_again(store, tmp_path):
    path = begin().write(tmp_path)
    store.read(path)
    store.segments.clear()
    store.read(path)
    assert store.loaded == len(store.segments)


def test_a_file_rewritten_between_reading_and_storing_gives_no_rows(monkeypatch, tmp_path):
    Store(monkeypatch, held=0).large(monkeypatch)
    claim, run = claim_of(begin().write(tmp_path)), Run("run")
    read_events(claim, claim.files).add_to(run)
    begin(shift=1).write(tmp_path)
    with pytest.raises(TransientError, match="rewritten"):
        run.slabs[0].load()


def test_series_that_cover_the_same_steps_in_another_order_are_paired_by_step(tmp_path):
    file = EventFile()
    for step, other in ((1, 1), (2, 3), (3, 2), (4, 4)):
        file.scalar("r", step, step).scalar("t", other, 10 * other)
    assert read_files(file.write(tmp_path))[0].beside("r", "t").to_list() == [10, 20, 30, 40]
