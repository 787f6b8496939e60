"""Every kind of record, and the fast paths against the plain decoder."""

import math
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboardX import SummaryWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.proto.tensor_pb2 import TensorProto

from helpers.events import START, EventFile, frame, plugin, read_files
from runlake.transforms.formats.tfevents import decoder, fast, framing

ROOT = Path(__file__).parents[2]


def outcome(path, **options):
    log, rows, problems = read_files(path, **options)
    (launch,) = log.launches
    histograms = {tag: found.rows() for tag, found in log.histograms.items()}
    return repr(
        (
            rows.rows(),
            problems,
            histograms,
            launch.spans,
            log.texts,
            log.started_at,
            log.ended_at,
            log.start_fingerprints,
        )
    )


def assert_fast_equals_plain(path, chunk=2**21, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(framing, "CHUNK_BYTES", chunk)
        patch.setattr(framing, "FEW_BYTES", 0)
        quick = set()
        for few in (1, 4):  # with 4, some long records and histograms are too few for the fast decoder
            patch.setattr(decoder, "FEW_RECORDS", few)
            quick.add(outcome(path, **options))
        patch.setattr(framing, "FEW_BYTES", 2**40)
        patch.setattr(decoder, "FEW_RECORDS", 2**40)
        assert quick == {outcome(path, **options)}


def tensor_value(tag, named=True, **fields):
    return Summary.Value(tag=tag, tensor=TensorProto(**fields), metadata=plugin("scalars") if named else None)


tags = st.sampled_from(
    ["a", "b", "", "a\0", "\0a", "Policy/Entropy", "奖励", "x" * 118, "x" * 119, "y" * 236, "z" * 300]
)
steps = st.builds(lambda bits, add: 2**bits + add, st.integers(0, 62), st.integers(-1, 1)) | st.integers(-2, 2)
times = st.sampled_from([0.0, -1.0, math.nan, 1.7e12, START]) | st.floats(START, START + 1e6)
numbers = st.floats(width=32) | st.sampled_from([0.0, struct.unpack("<f", b"lars")[0]])
values = st.one_of(
    st.builds(Summary.Value, tag=tags, simple_value=numbers),
    st.builds(
        lambda tag, named, number: tensor_value(tag, named, dtype=1, tensor_content=struct.pack("<f", number)),
        tags,
        st.booleans(),
        numbers,
    ),
    st.builds(tensor_value, tags, st.booleans(), dtype=st.just(1), float_val=st.lists(numbers, max_size=2)),
    st.builds(tensor_value, tags, st.booleans(), dtype=st.just(2), double_val=st.tuples(st.floats())),
    st.builds(tensor_value, tags, dtype=st.just(3), tensor_content=st.binary(min_size=4, max_size=4)),
    st.builds(
        lambda tag, name: Summary.Value(tag=tag, tensor={"dtype": 7, "string_val": [b"text"]}, metadata=plugin(name)),
        tags,
        st.sampled_from(["text", "", "images"]),
    ),
    st.builds(lambda tag, n: Summary.Value(tag=tag, histo={"num": n, "bucket": [1.0] * n}), tags, st.integers(0, 40)),
)
events = st.builds(
    lambda time, step, held: Event(wall_time=time, step=step, summary=Summary(value=held)).SerializeToString(),
    times,
    steps,
    st.tuples(values) | st.tuples(values) | st.lists(values, max_size=3),
)
# Protobuf merges messages that follow one another, so two events in one record are a valid, if odd, event.
records = st.one_of(events, events, events, st.builds(bytes.__add__, events, events), st.binary(max_size=12))


@settings(max_examples=120, deadline=None)
@given(st.lists(records, min_size=1, max_size=12), st.randoms(use_true_random=False), st.sampled_from([300, 2**21]))
@pytest.mark.slow
def test_fast_paths_agree_with_protobuf(tmp_path_factory, drawn, random, chunk):
    path = tmp_path_factory.getbasetemp() / "drawn-events"
    path.write_bytes(b"".join(map(frame, drawn + random.choices(drawn, k=8))))
    assert_fast_equals_plain(path, chunk, histograms=["b"])


def test_fast_paths_agree_with_protobuf_on_files_of_real_writers():
    paths = [*(ROOT / "tests/trainers").rglob("*tfevents*"), *(ROOT / "data").rglob("Synthetic*/*tfevents*")]
    assert len(paths) > 5
    for path in paths:
        assert_fast_equals_plain(path)


def test_tags_whose_hashes_collide_stay_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(fast, "_SLOT_BITS", 3)
    file = EventFile()
    written = [(f"tag/{n % 50}", n, float(n)) for n in range(200)]
    for point in written:
        file.scalar(*point)
    assert read_files(file.write(tmp_path))[1].select("tag", "step", "value").rows() == written


@pytest.mark.parametrize("kind", ["simple", "tensor", "named once", "between histograms"])
def test_common_records_do_not_go_through_protobuf(tmp_path, monkeypatch, kind):
    file = EventFile()
    for step in range(300):
        if kind in ("simple", "between histograms"):
            file.scalar("reward", step * 1000, step / 4)
        else:
            file.tensor("reward", step * 1000, step / 4, named=kind == "tensor" or step == 0)
        if kind == "between histograms":
            file.histogram("reward_hist", step * 1000, list(range(step % 40 + 1)))
    seen, decode = [], decoder.decode_record
    monkeypatch.setattr(decoder, "decode_record", lambda *given: seen.append(given) or decode(*given))
    _, rows, problems = read_files(file.write(tmp_path))
    assert rows.select("step", "value").rows() == [(step * 1000, step / 4) for step in range(300)]
    assert len(seen) <= 2
    assert not problems


def test_what_tensorboardx_wrote_comes_back(tmp_path):
    written = np.random.default_rng(0).normal(size=2000).astype("f4").tolist()
    with SummaryWriter(str(tmp_path)) as writer:
        writer.add_text("note", "héllo")
        for step, value in enumerate(written):
            writer.add_scalar(f"loss/{step % 7}", value, step * 997 - 997, walltime=START + step / 8)
    log, rows, problems = read_files(*tmp_path.iterdir())
    expected = [(f"loss/{n % 7}", n * 997 - 997, value, START + n / 8) for n, value in enumerate(written)]
    assert rows.select("tag", "step", "value", "logged_at").rows() == expected
    assert (log.texts, problems) == ({"note/text_summary": "héllo"}, [])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"dtype": "DT_DOUBLE", "double_val": [0.1]}, 0.1),
        ({"dtype": "DT_DOUBLE", "tensor_content": struct.pack("<d", 0.1)}, 0.1),
        ({"dtype": "DT_FLOAT", "float_val": [-math.inf]}, -math.inf),
        ({"dtype": "DT_INT32", "tensor_content": struct.pack("<i", -7)}, -7),
        ({"dtype": "DT_INT64", "int64_val": [2**40]}, 2**40),
        ({"dtype": "DT_BOOL", "bool_val": [True]}, 1),
        ({"dtype": "DT_HALF", "half_val": [0x3E00]}, 1.5),
        ({"dtype": "DT_BFLOAT16", "half_val": [0x3FC0]}, 1.5),
    ],
)
def test_scalar_tensors_of_each_type(tmp_path, fields, expected):
    file = EventFile()
    for step in range(40):
        file.values([tensor_value("x", **fields)], step)
    assert read_files(file.write(tmp_path))[1]["value"].to_list() == [expected] * 40


def test_a_tensor_is_a_scalar_only_once_its_plugin_is_named(tmp_path):
    file = EventFile()
    for step in range(60):
        file.tensor("late", step, 1, named=step == 30).tensor("never", step, 1, named=False)
    assert read_files(file.write(tmp_path))[1].select("tag", "step").rows() == [("late", n) for n in range(30, 60)]


@pytest.mark.parametrize("chunk", [2500, 2**21])
def test_a_plugin_named_in_a_fast_record_holds_for_later_plain_ones(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(framing, "CHUNK_BYTES", chunk)
    file, firsts = EventFile(), {"late": 30, "early": 10}
    for step in range(90):
        file.scalar("other", step, 1)
        for tag, first in firsts.items():
            if step == first:
                file.tensor(tag, step, 1)
            elif step % 20 == 5:
                file.values([tensor_value(tag, named=False, dtype="DT_DOUBLE", double_val=[0.1])], step)
    rows = read_files(file.write(tmp_path))[1]
    assert rows.filter(tag="early")["step"].to_list() == [10, 25, 45, 65, 85]
    assert rows.filter(tag="late")["step"].to_list() == [30, 45, 65, 85]


def test_a_vector_under_the_scalars_plugin_is_reported_and_costs_no_other_value(tmp_path):
    held = [tensor_value("vector", dtype="DT_FLOAT", float_val=[1, 2]), Summary.Value(tag="a", simple_value=3)]
    _, rows, problems = read_files(EventFile().values(held).write(tmp_path))
    assert rows.select("tag", "value").rows() == [("a", 3)]
    assert [problem.code for problem in problems] == ["malformed"]


def test_nan_is_kept_and_a_time_that_is_none_is_null(tmp_path):
    file = EventFile().scalar("a", 1, math.nan, time=0).scalar("a", 2, 1, time=1.7e12).scalar("a", 3, 1, time=START + 5)
    log, rows, _ = read_files(file.write(tmp_path))
    assert math.isnan(rows["value"][0])
    assert rows["logged_at"].to_list() == log.series("a")["logged_at"].to_list() == [None, None, START + 5]
    assert (log.started_at, log.ended_at) == (START, START + 5)


def test_texts_hparams_and_histograms(tmp_path):
    file = EventFile().text("note", "old").text("note", "new").text("table", [["a", "1"], ["b", "2"]])
    file.hparams({"lr": 0.5, "size": 64, "name": "x", "on": False})
    for step in range(40):
        file.histogram("wanted", step, [1, 2, 6]).histogram("others", step, [1]).histogram("x", step, [1])
    log, rows, _ = read_files(file.write(tmp_path), histograms=["wanted", "absent"])
    assert log.texts == {"note": "new", "table": "a\t1\nb\t2"}
    assert repr(log.hparams) == repr({"lr": 0.5, "name": "x", "on": False, "size": 64})
    assert list(log.histograms) == ["wanted"]
    assert log.histograms["wanted"].select("step", "num", "min", "max", "sum").rows() == [
        (step, 3, 1, 6, 9) for step in range(40)
    ]
    assert (rows.height, log.series("absent").height, log.ended_at) == (0, 0, file.time)


def test_each_tag_can_have_its_own_unit(tmp_path):
    path = EventFile().scalar("reward", 1, 1).scalar("loss", 1, 1).scalar("other", 1, 1).write(tmp_path)
    rows = read_files(path, step_unit={"reward": "episode", "loss": "update"}.get)[1]
    assert rows["step_unit"].to_list() == ["episode", "update", None]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20)), max_size=12), st.booleans())
def test_a_tags_span_is_that_of_all_its_points_however_few_are_looked_at(points, in_order):
    points = sorted(points, key=lambda point: point[1]) if in_order else points
    code, step = np.array(points, np.int64).reshape(-1, 2).T
    by_tag = {tag: step[code == number].tolist() for number, tag in enumerate("abc")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "_END_POINTS", 3)
        spans = decoder._spans(decoder.Scalars(list("abc"), code, step, step * 1.0, step * 1.0))
    assert spans == {tag: (min(steps), max(steps), len(steps)) for tag, steps in by_tag.items() if steps}
