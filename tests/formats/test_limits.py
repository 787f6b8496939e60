import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

from helpers.formats import file_of, reported
from runlake.transforms.formats import limits
from runlake.transforms.formats.arrays import read_npy, read_npz
from runlake.transforms.formats.json import read_json, read_json_lines
from runlake.transforms.formats.records import read_records
from runlake.transforms.formats.table import read_table
from runlake.transforms.formats.text import read_text
from runlake.transforms.formats.yaml import read_yaml


def all_lines(file):
    return list(read_json_lines(file)) or None


def aliases(first, line):
    return f"a0: &a0 {first}\n" + "".join(line.format(n=n, alias=f"*a{n - 1}") + "\n" for n in range(1, 120))


def npy_header(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return buffer.getvalue()


def zip_bomb():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("results.npy", b"")
        archive.getinfo("results.npy").file_size = limits.UNPACKED_BYTES + 1
    return buffer.getvalue()


PAST_A_LIMIT = {
    "JSON nesting": (read_json, lambda: "[" * 100_000),
    "JSON Lines nesting": (all_lines, lambda: '{"a":' * 101 + "1" + "}" * 101),
    "JSON digits": (read_json, lambda: '{"a": ' + "9" * 100_000 + "}"),
    "JSON line": (all_lines, lambda: '{"a": "' + "x" * limits.JSON_BYTES),
    "YAML nesting": (read_yaml, lambda: "a: " + "[" * 100_000 + "\n"),
    "YAML aliases": (read_yaml, lambda: aliases("[x]", "a{n}: &a{n} [{alias}, {alias}, {alias}]")),
    "YAML nesting by aliases": (read_yaml, lambda: aliases("[x]", "a{n}: &a{n} [{alias}]")),
    "YAML text by aliases": (read_yaml, lambda: f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]\n"),
    "table line": (read_table, lambda: "a,b\n1,2\n" + "1" * limits.TABLE_LINE_BYTES + ",2\n"),
    "table columns": (read_table, lambda: ",".join(f"c{n}" for n in range(limits.TABLE_COLUMNS + 1)) + "\n"),
    "table cells": (read_table, lambda: ",".join(f"c{n}" for n in range(1000)) + "\n" * 50_000),
    "table bad lines": (read_table, lambda: "a,b\n1,2\n" + "\ufffd\n" * (limits.BAD_LINES + 1)),
    "table short lines": (read_table, lambda: "a,b\n1,2\n" + "1\n" * (limits.BAD_LINES + 1)),
    "table headers": (read_table, lambda: "a,b\n1,2\n" * (limits.TABLE_HEADERS + 2)),
    "record keys": (read_records, lambda: "".join(f'{{"key{n}": 1}}\n' for n in range(limits.TABLE_COLUMNS + 1))),
    "npy shape": (read_npy, lambda: npy_header((10**6, 10**6))),
    "npy empty shape": (read_npy, lambda: npy_header((10**12, 0))),
    "unpacked size": (read_npz, zip_bomb),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_past_a_limit_is_a_problem(case):
    read, content = PAST_A_LIMIT[case]
    file = file_of(content())
    assert read(file) is None
    assert reported(file) == [("limit", None)]


@pytest.mark.parametrize("read", [read_text, read_table, read_records, read_json, all_lines, read_yaml, read_npy])
def test_a_huge_file_is_not_opened(read):
    file = file_of("")
    file.size, file.content = 2**40, "opening this would raise"
    assert read(file) is None
    assert reported(file) == [("limit", None)]


def test_brackets_in_text_are_no_nesting():
    assert read_json(file_of('{"a": "\\"' + "[" * 500 + '"}')) == {"a": '"' + "[" * 500}


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    for name, value in vars(limits).items():
        if name.isupper() and name != "MIB":
            assert (f"{value // limits.MIB:,} MiB" if name.endswith("BYTES") else f" {value:,} ") in page, name
