"""Event files that are stored in slabs, with the thresholds turned down."""

import shutil

import pytest

from helpers.events import EventFile
from helpers.results import START, assert_same_rows
from runlake.flows.read import parts
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.kit.events import log, resume
from runlake.warehouse.snapshot import integrity, parquet
from runlake.warehouse.snapshot.store import Warehouse


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    monkeypatch.setattr(log, "LARGE_BYTES", 0)
    monkeypatch.setattr(log, "SMALL_BYTES", 0)
    monkeypatch.setattr(resume, "SEGMENT_BYTES", 6000)
    monkeypatch.setattr(parts, "SEGMENT_EPISODES", 300)
    monkeypatch.setattr(parquet, "SEGMENT_GROUP_ROWS", 17)
    monkeypatch.setattr(framing, "CHUNK_BYTES", 2000)


def points(count, tag="loss", scale=1):
    return EventFile(START).scalars(tag, {step: scale * step for step in range(1, count + 1)})


def slabs(lab, table="metrics"):
    return {part.name for part in Warehouse(lab.warehouse).current().parts if part.slab and part.table == table}


def episodes(count, start=START, first=1):
    file = EventFile(start)
    for step in range(first, count + 1):
        file.scalar("charts/episodic_return", 10 * step, step)
        file.scalar("charts/episodic_length", 10 * step, 10)
    return file


@pytest.mark.parametrize("tag", ["loss", "charts/episodic_return"])
def test_an_append_keeps_the_stored_slabs_and_gives_the_rows_of_a_fresh_ingest(lab, tag):
    points(1000, tag).write(lab.results / "run")
    lab.ingest()
    before = slabs(lab)
    points(1010, tag).write(lab.results / "run")
    lab.ingest()
    assert len(before) > 4 and len(before - slabs(lab)) <= 1
    assert lab.sql("select count(*), sum(value) from metrics") == [(1010, 1010 * 1011 / 2)]
    assert_same_rows(lab.tables(), lab.fresh())


def test_an_earlier_copy_of_a_large_run_is_its_twin(lab):
    points(900).write(lab.results / "backup")
    points(1000).write(lab.results / "the original")
    shutil.copytree(lab.results / "the original", lab.results / "the original, again")
    points(1000, scale=2).write(lab.results / "other")
    lab.ingest()
    assert lab.column("select name from runs where duplicate_of is null order by 1") == ["other", "the original"]


@pytest.mark.slow
def test_episodes_are_written_again_only_where_they_change(lab):
    episodes(1000).write(lab.results / "run")
    lab.ingest()
    before = slabs(lab, "episodes")
    episodes(1010).write(lab.results / "run")
    lab.ingest()
    grown = slabs(lab, "episodes")
    assert (len(before), len(before & grown)) == (4, 3)
    assert lab.sql("select point_count, mean_reward from internal.curve_summaries") == [(1010, 505.5)]

    episodes(1100, START + 9000, first=700).write(lab.results / "run")  # a resume, which replaces the later ones
    lab.ingest()
    assert len(grown & slabs(lab, "episodes")) == 2
    assert_same_rows(lab.tables(), lab.fresh())


@pytest.mark.slow
def test_an_append_decodes_and_audits_only_the_end(lab, monkeypatch):
    episodes(1000).write(lab.results / "run")
    lab.ingest()
    size = episodes(1010).write(lab.results / "run").stat().st_size
    decode, audit, starts, audited = resume.decode_segment, integrity.audit, [], []

    def noting_decode(file, stream, start, *rest):
        starts.append(start)
        return decode(file, stream, start, *rest)

    def noting_audit(folder, shown, *rest):
        audited.extend(part.rows for part in shown if part.table == "episodes")
        return audit(folder, shown, *rest)

    monkeypatch.setattr(resume, "decode_segment", noting_decode)
    monkeypatch.setattr(integrity, "audit", noting_audit)
    lab.ingest()
    assert min(starts) > 0.8 * size and audited == [110]
    assert integrity.verify(Warehouse(lab.warehouse).current()) == []


@pytest.mark.slow
def test_a_damaged_segment_of_episodes_leaves_no_gap_in_their_numbers(lab):
    episodes(1000).write(lab.results / "run")
    lab.ingest()
    (Warehouse(lab.warehouse).current().path / "episodes" / min(slabs(lab, "episodes"))).write_bytes(b"damaged")
    (lab.results / "run").rename(lab.folder / "away")
    episodes(5, START + 9000).write(lab.results / "other")
    lab.ingest()
    assert integrity.verify(Warehouse(lab.warehouse).current()) == []
    assert "rows_lost" in lab.column("select code from problems")

    (lab.folder / "away").rename(lab.results / "run")
    lab.ingest()
    assert lab.column("select count(*) from episodes") == [1005]


@pytest.mark.slow
def test_segments_of_episodes_are_known_again_when_the_manifest_is_lost(lab):
    episodes(1000).write(lab.results / "run")
    lab.ingest()
    for manifest in lab.warehouse.glob("snapshots/*/manifest.json*"):
        manifest.unlink()
    assert len(slabs(lab, "episodes")) == 3
