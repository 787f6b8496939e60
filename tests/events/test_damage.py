"""Cut, damaged and foreign files: what is sound loads, the rest is reported, and no row is wrong."""

import random
import struct
from itertools import accumulate

import pytest
from tensorboardX.proto.event_pb2 import Event

from helpers.events import START, EventFile, frame, read_files
from runlake.transforms.formats.tfevents import framing, looks_like_events


def sample(count):
    file = EventFile()
    for step in range(count):
        (file.tensor if step % 5 == 0 else file.scalar)("t" * (1 + step % 3 * 140), step, step % 4)
    return file


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        path = tmp_path / EventFile().name
        path.write_bytes(data)
        _, rows, problems = read_files(path, **options)
        assert (rows["value"] == rows["step"] % 4).all()
        return rows["step"].to_list(), [(problem.code, problem.severity) for problem in problems]

    return read


@pytest.mark.parametrize("count", [3, 60])
def test_a_cut_at_any_byte_keeps_all_before_it(read, count):
    file = sample(count).scalar("t", count, count % 4)
    data = bytes(file)
    for lost in range(1, len(file.records[-1])):
        assert read(data[:-lost]) == (list(range(count)), [("cut_off", "warning")])
    assert read(data[:-1], fresh=True) == (list(range(count)), [("being_written", "info")])


@pytest.mark.parametrize("count", [3, 60])
def test_a_flipped_bit_anywhere_in_a_record_costs_that_record(read, count):
    file = sample(count)
    start = sum(map(len, file.records[:1]))
    for at in range(start, start + len(file.records[1])):
        data = bytearray(bytes(file))
        data[at] ^= 1 << at % 8
        assert read(data) == (list(range(1, count)), [("checksum", "error")])


@pytest.mark.parametrize("chunk", [700, 2**21])
def test_fuzzed_framing_keeps_exactly_the_untouched_records(read, monkeypatch, chunk):
    monkeypatch.setattr(framing, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(framing, "FEW_BYTES", 300)
    file, draw = sample(60), random.Random(chunk)
    edges = [0, *accumulate(map(len, file.records))]
    for _ in range(60):
        data = bytearray(bytes(file))
        for at in draw.sample(range(len(data)), draw.randint(1, 4)):
            size = len(data[at : at + draw.choice([1, 8, 400])])
            data[at : at + size] = draw.choice([bytes(size), b"\xff" * size, draw.randbytes(size)])
        sound = [data[edges[n] : edges[n + 1]] == record for n, record in enumerate(file.records)]
        steps, problems = read(data)
        assert steps == [step for step in range(60) if sound[step + 1]]
        assert bool(problems) != all(sound)


def test_bytes_lost_or_added_in_the_middle(read):
    records, draw = sample(60).records, random.Random(0)
    for _ in range(60):
        index = draw.randrange(1, 50)
        at = draw.randrange(1, len(records[index]) - 1)
        torn = records[index][:at] + draw.choice([b"", b"\r" + records[index][at:]])
        steps, problems = read(b"".join([*records[:index], torn, *records[index + 1 :]]))
        # Where the torn record's length happens to end at a later record's start, those between are lost with it.
        assert set(range(60)) - set(range(index - 1, index + 3)) <= set(steps)
        assert index - 1 not in steps
        assert problems == [("checksum", "error")]


def test_records_inside_a_record_are_not_rows(read):
    file = sample(40)
    inner = bytes(sample(50))
    file.records.insert(20, frame(Event(wall_time=START, graph_def=inner).SerializeToString()))
    assert read(bytes(file)) == (list(range(40)), [])


def test_files_without_scalars_are_no_fault(read):
    graph = frame(Event(wall_time=START, graph_def=bytes(3 * 2**20)).SerializeToString())
    for data in (b"", bytes(EventFile()), bytes(EventFile()) + graph):
        assert read(data) == ([], [])


def test_zeros_left_by_a_crash_are_a_cut(read):
    assert read(bytes(sample(40)) + bytes(5000)) == (list(range(40)), [("cut_off", "warning")])


def test_other_content_under_an_event_files_name(read):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n"
    assert read(pointer) == ([], [("lfs_pointer", "error")])
    assert read(b"/home/user/runs/events.out.tfevents.1.host") == ([], [("malformed", "error")])


@pytest.mark.parametrize("size", [framing.RECORD_LIMIT + 1, 2**63, 2**64 - 1])
def test_an_absurd_length_is_past_the_limit(read, size):
    length = struct.pack("<Q", size)
    records = sample(60).records
    records.insert(30, length + struct.pack("<I", framing.masked_crc(length)) + b"\x09abc")
    assert read(b"".join(records)) == (list(range(60)), [("limit", "error")])


def test_damage_all_over_gives_few_problems(read):
    records = sample(100).records
    steps, problems = read(b"".join(b"?" + record[1:] if n % 2 else record for n, record in enumerate(records)))
    assert steps == list(range(1, 100, 2))
    assert problems == [("checksum", "error")] * 5 + [("more_problems", "error")]


def test_only_events_look_like_events():
    assert looks_like_events(bytes(EventFile()))
    assert not any(map(looks_like_events, [b"", bytes(100), b"step,reward\n1,2\n", frame(b"\x0a\x03abc")]))
