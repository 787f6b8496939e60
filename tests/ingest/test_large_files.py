"""Event files that are stored in slabs, with the thresholds turned down."""

import shutil

import pytest

from helpers.events import EventFile
from helpers.results import START, assert_same_rows
from runlake.transforms.formats.tfevents import framing
from runlake.transforms.kit.events import log, resume
from runlake.warehouse.snapshot.store import Warehouse


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    monkeypatch.setattr(log, "LARGE_BYTES", 0)
    monkeypatch.setattr(log, "SMALL_BYTES", 0)
    monkeypatch.setattr(resume, "SEGMENT_BYTES", 6000)
    monkeypatch.setattr(framing, "CHUNK_BYTES", 2000)


def points(count, tag="loss", scale=1):
    return EventFile(START).scalars(tag, {step: scale * step for step in range(1, count + 1)})


def slabs(lab):
    return {part.name for part in Warehouse(lab.warehouse).current().parts if part.slab}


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
