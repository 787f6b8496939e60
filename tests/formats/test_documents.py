import json
import math
from collections import OrderedDict
from pathlib import PurePosixPath
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.formats import LFS_POINTER, RESAVED, file_of, reported
from runlake.transforms.formats.json import read_json, read_json_lines
from runlake.transforms.formats.yaml import read_yaml
from runlake.transforms.formats.yaml_trees import NodeTrees

CONFIG = {"env": "CartPole-v1", "net": {"layers": [64, 64], "bias": True, "init": None}, "steps": 500000}
JSON, YAML = json.dumps(CONFIG, indent=2) + "\n", yaml.safe_dump(CONFIG)
RECORDS = [{"step": 10, "reward": 1.5}, {"step": 20, "reward": 250.25}, {"step": 30, "reward": -3}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)

words = st.text("abc xyz-_:#'\"\\é[]{}", max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
documents = st.dictionaries(words, values, min_size=1, max_size=4)


SWEPT = """%YAML 1.1
---
seed: 1
name: &name run_1  # a comment
quoted: 'a1'
tagged: !!str 5
base: &base
  rate: 0.1
  self: *base
merged:
  <<: *base
  rate: 0.2
ordered: !!python/object/apply:collections.OrderedDict
- - - gamma
    - 0.99
flow: [1,
  2
  ]
? key
: value
folded: first
  second
block: |
  text
empty:
seed: 2
"""
ENDINGS = [
    "7",
    "-7",
    "1e-4",
    "yes",
    "null",
    "a/b.c",
    "",
    "-",
    "- a",
    "a: b",
    "a #b",
    "*name",
    "&x y",
    "[",
    "'",
    "...",
    "é",
]


def outcome(text):
    file = file_of(text.encode())
    return repr(read_yaml(file)), reported(file)


def test_a_yaml_file_reads_the_same_whatever_was_read_before_it(monkeypatch):
    """Each line's last word gives way to each ending, and then to the word again."""
    lines = SWEPT.split("\n")
    texts = []
    for number, line in enumerate(lines[:-1]):
        start = line.rfind(" ") + 1
        for ending in ENDINGS:
            texts += [SWEPT, "\n".join([*lines[:number], line[:start] + ending, *lines[number + 1 :]])]
    with monkeypatch.context() as patch:
        patch.setattr(NodeTrees, "keep", lambda *_: None)
        patch.setattr("runlake.transforms.formats.yaml._trees", NodeTrees())
        parsed = list(map(outcome, texts))
    parses, compose_all = [], yaml.compose_all
    monkeypatch.setattr(yaml, "compose_all", lambda *arguments: parses.append(1) or compose_all(*arguments))
    assert list(map(outcome, texts)) == parsed
    assert len(set(map(repr, parsed))) > 100

    read_yaml(file_of(SWEPT.encode()))
    parses.clear()
    assert read_yaml(file_of(SWEPT.replace("0.1", "3e-4").encode()))["base"]["rate"] == 3e-4
    assert not parses


def test_a_yaml_document_is_the_callers_to_change():
    read_yaml(file_of(YAML.encode()))["net"]["layers"].clear()
    assert read_yaml(file_of(YAML.encode())) == CONFIG


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_document_reads_the_same(way):
    files = [file_of(RESAVED[way](text)) for text in (JSON, YAML, LINES)]
    assert read_json(files[0]) == read_yaml(files[1]) == CONFIG
    assert list(read_json_lines(files[2])) == list(enumerate(RECORDS, 1))
    assert not any(file.problems for file in files)


@pytest.mark.parametrize("title", ["run_logs/status\n\n", "[run 3] saved settings\n", "[3]\n", "```json\n"])
def test_a_title_is_passed_over(title):
    files = [file_of(title + text) for text in (JSON, YAML, LINES)]
    assert read_json(files[0]) == read_yaml(files[1]) == CONFIG
    assert [record for _, record in read_json_lines(files[2])] == RECORDS
    assert not any(file.problems for file in files)


def test_bare_nan_is_a_number():
    value = read_json(file_of('{"a": NaN, "b": -Infinity}'))
    assert math.isnan(value["a"])
    assert value["b"] == -math.inf


def test_half_a_surrogate_pair_can_be_stored():
    assert read_json(file_of(r'{"path": "a\udce9", "face": "\ud83d\ude00"}')) == {"path": "a?", "face": "\U0001f600"}


@pytest.mark.parametrize(("fresh", "problem"), [(True, ("being_written", "info")), (False, ("cut_off", "error"))])
def test_every_cut_of_a_json_document_is_a_cut(fresh, problem):
    for text in (JSON.strip(), '[\n{"a": -1.5e-3},\n{"b": "\\u00e9", "c": -Infinity}\n]'):
        for end in range(len(text)):
            file = file_of(text[:end], fresh=fresh)
            assert read_json(file) is None
            assert [(found.code, found.severity) for found in file.problems] == [problem], text[:end]


@pytest.mark.parametrize(
    ("read", "text", "problem"),
    [
        (read_json, 'title\n{"a": 1,\n "b": oops,\n "c": 2}', ("malformed", 3)),
        (read_json, '{"a": 1},\n{"a": 2}]}', ("malformed", 1)),
        (read_json, LFS_POINTER, ("lfs_pointer", None)),
        (read_yaml, "title\n\na: 1\n\tb: 2\nc: 3\n", ("malformed", 4)),
        (read_yaml, "a: *nowhere\nb: 1\n", ("malformed", 1)),
        (read_yaml, "a: [1, 2,\n", ("cut_off", None)),
        (read_yaml, "", ("cut_off", None)),
    ],
)
def test_a_bad_document_is_reported_by_line(read, text, problem):
    file = file_of(text)
    assert read(file) is None
    assert reported(file) == [problem]


def test_a_second_document_is_not_dropped_in_silence():
    files = file_of('{"a": 1}\n{"a": 2}'), file_of("a: 1\n---\na: 2\n")
    assert read_json(files[0]) == read_yaml(files[1]) == {"a": 1}
    assert [file.problems[0].code for file in files] == ["extra_text", "extra_text"]


def test_a_yaml_file_that_only_lacks_its_line_end_keeps_its_last_setting():
    file = file_of("a: 1\nb:\n- 64")
    assert (read_yaml(file), reported(file)) == ({"a": 1, "b": [64]}, [("no_line_end", 3)])
    for tail in ("b", "b:", "b: [1, 2", "b: 'x", "b: 1\0\0"):
        assert read_yaml(file_of(f"a: 1\n{tail}")) == {"a": 1}


def test_a_cut_yaml_value_is_never_read_in_silence():
    whole = {"batch": 2048, "name": "ppo", "rate": 0.0003}
    text = yaml.safe_dump(whole)
    for end in range(len(text)):
        file = file_of(text[:end])
        assert (read_yaml(file) or {}).items() <= whole.items() or file.problems[0].code == "no_line_end"
        assert file.problems or text[end - 1] == "\n"


def test_a_fresh_yaml_file_waits_for_its_line_end():
    file = file_of("a: 1\nb: true", fresh=True)
    assert read_yaml(file) is None
    assert reported(file) == [("being_written", 2)]
    assert read_yaml(file_of("a: 1\nb: true")) == {"a": 1, "b": True}


def test_yaml_scalars():
    text = "a: 1e-4\nb: 5.0e5\nc: '1e-4'\nd: 2024-01-31\ne: 1_000\nf: 12:30\ng: 007\nh: FALSE\ni: ~\nj: -.inf\n"
    expected = [0.0001, 500000.0, "1e-4", "2024-01-31", 1000, "12:30", "007", False, None, -math.inf]
    assert list(read_yaml(file_of(text)).values()) == expected


@pytest.mark.parametrize("flow", [False, None])
def test_python_objects_are_plain_data(flow):
    saved = OrderedDict(
        shape=(3, 4),
        scalars=[np.float64(0.25), np.int64(-7)],
        weights=np.zeros(3),
        activation=math.tanh,
        fields=SimpleNamespace(depth=2),
        folder=PurePosixPath("/runs/a"),
        empty=OrderedDict(),
    )
    assert read_yaml(file_of(yaml.dump(saved, default_flow_style=flow))) == {
        "shape": [3, 4],
        "scalars": [0.25, -7],
        "weights": "<numpy.ndarray>",
        "activation": "math.tanh",
        "fields": {"depth": 2},
        "folder": "/runs/a",
        "empty": {},
    }


def test_a_python_tag_is_not_run(tmp_path):
    target = (tmp_path / "made").as_posix()
    assert read_yaml(file_of(f"a: !!python/object/apply:os.mkdir ['{target}']\n")) == {"a": target}
    assert not list(tmp_path.iterdir())


def test_aliases_and_merges():
    text = "base: &base {lr: 1, n: 2}\nrun:\n  <<: *base\n  n: 3\nloop: &loop [*loop]\n"
    assert read_yaml(file_of(text)) == {"base": {"lr": 1, "n": 2}, "run": {"lr": 1, "n": 3}, "loop": ["<cycle>"]}


def test_bad_json_lines_cost_only_themselves():
    file = file_of('{"a": 1}\n{"a": 2{"a": 3}\n\n[4]\n{"a": 5}{"a": 6}\n\0\0\0\0{"a": 7}\n{"a": 8}')
    assert [(line, record["a"]) for line, record in read_json_lines(file)] == [(1, 1), (6, 7), (7, 8)]
    assert reported(file) == [("bad_line", 2), ("bad_line", 4), ("bad_line", 5), ("bad_line", 6)]


@pytest.mark.parametrize(("fresh", "code"), [(True, "being_written"), (False, "cut_off")])
def test_every_cut_of_json_lines_keeps_the_whole_ones(fresh, code):
    for end in range(1, len(LINES)):
        text = LINES[:end]
        file = file_of(text, fresh=fresh)
        assert [record for _, record in read_json_lines(file)] == RECORDS[: text.count("}")]
        assert reported(file) == ([] if text[-1] in "}\n" else [(code, text.count("\n") + 1)])


def test_json_lines_stop_at_a_merge_conflict():
    file = file_of('{"a": 1}\n<<<<<<< HEAD\n{"a": 2}\n=======\n{"a": 3}\n>>>>>>> main\n')
    assert list(read_json_lines(file)) == [(1, {"a": 1})]
    assert reported(file) == [("merge_conflict", 2)]


@settings(max_examples=100, deadline=None)
@given(documents, st.sampled_from([False, None, True]))
def test_what_was_written_is_read(document, flow):
    assert read_json(file_of(json.dumps(document))) == document
    assert read_yaml(file_of(yaml.safe_dump(document, default_flow_style=flow))) == document


PIECES = [*"{}[]:,\"'\n -&*!?|#\\\0\ra1", "<<: ", "&a ", "*a", "!!set ", "!!omap ", "!!binary ", "!!float ", "\x7f"]
PIECES += [f"!!python/object/apply:{name} " for name in ("collections.OrderedDict", "numpy.core.multiarray.scalar")]


@settings(max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join) | st.binary(max_size=40))
def test_any_input_gives_data_or_a_problem(content):
    for read in (read_json, read_yaml):
        file = file_of(content)
        assert isinstance(read(file), dict | list) or file.problems
    assert all(isinstance(record, dict) for _, record in read_json_lines(file_of(content)))
