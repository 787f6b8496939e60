"""Problems flow one way: no reader erases or rewrites what was reported."""

import io
from dataclasses import replace

import numpy as np
import pytest

from helpers.formats import file_of
from helpers.lake import DATA, FIXTURES, TRAINERS, read
from runlake.transforms.model.files import File, Folder
from runlake.transforms.model.reader import HEAD_BYTES, Head
from runlake.transforms.readers import registry

DAMAGE = {
    "whole": lambda data: data,
    "cut": lambda data: data[: len(data) // 2],
    "no first lines": lambda data: data.split(b"\n", 2)[-1],
    "zeroed": lambda data: data[: len(data) // 2] + b"\0" * 8 + data[len(data) // 2 + 8 :],
}


class AppendOnly(list):
    def refuse(self, *arguments):
        pytest.fail("a reader changed a problem that had been reported")

    __setitem__ = __delitem__ = __imul__ = clear = insert = pop = remove = reverse = sort = refuse


@pytest.fixture(autouse=True)
def guarded_stand_ins(monkeypatch):
    monkeypatch.setattr(File, "stand_in", lambda file: replace(file, problems=AppendOnly()))


def read_all(contents):
    """Offer files, given by path, to the readers. Return the names of those that read some, and the codes by path."""
    readers = registry().readers.values()
    top = Folder("/results", "results")
    files = {}
    for path, content in contents.items():
        *parents, name = path.split("/")
        head = Head(name.lower(), content[:HEAD_BYTES])
        kind = next(filter(None, (reader.recognise(head) for reader in readers)), None)
        file = files[path] = file_of(content, name=name)
        file.location, file.known_kind, file.problems = f"/results/{path}", kind, AppendOnly()
        folder = top
        for parent in parents:
            folder = folder.add_folder(parent)
        folder.add_file(file)
    busy = set()
    folders = [top]
    for folder in folders:
        folders += folder.folders.values()
        for reader in readers:
            for claim in list(reader.claim(folder)):
                list(reader.read(claim))
                busy.add(reader.name)
    assert all(type(file.problems) is AppendOnly for file in files.values())
    return busy, {path: [problem.code for problem in file.problems] for path, file in files.items() if file.problems}


@pytest.mark.parametrize("damage", DAMAGE)
def test_no_reader_erases_a_problem_of_a_fixture(damage):
    roots = (FIXTURES / "trainers", TRAINERS, DATA / "ml-agents-synthetic")
    files = {file.relative_to(root.parent).as_posix(): file for root in roots for file in root.rglob("*")}
    busy, codes = read_all({path: DAMAGE[damage](file.read_bytes()) for path, file in files.items() if file.is_file()})
    if damage == "whole":
        assert busy == set(registry().readers)
    else:
        assert codes


def npz(**arrays):
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


MONITOR = {"monitor.csv": b'#{"t_start": 1700000000.0}\nr,l,t\n1.0,10,0.5\n'}


@pytest.mark.parametrize(
    ("contents", "codes"),
    [
        ({"monitor.csv": b"1.0,10,0.5\n2.0,10\n3.0,10,1.5\n"}, {"monitor.csv": ["bad_line"]}),
        (MONITOR | {"photos.zip": b"no archive"}, {}),
        (MONITOR | {"model.zip": b"no archive"}, {"model.zip": ["malformed"]}),
        ({"my_evaluations.npz": npz(scores=[1, 2])}, {}),
        ({"evaluations.npz": npz(scores=[1, 2])}, {"evaluations.npz": ["malformed"]}),
        ({"log.csv": b"seed,step,reward\n1,9,1\n2,9\n3,9,3\n4,9,4\n"}, {"log.csv": ["not_a_run"]}),
        ({"log.csv": b"step,reward\n1,1\n2\n3,3\n4,4\n"}, {"log.csv": ["bad_line"]}),
    ],
)
def test_damage_is_reported_only_of_files_that_hold_results(contents, codes):
    assert read_all(contents)[1] == codes


def test_a_monitor_with_no_header_reports_the_line_that_a_crash_broke(tmp_path):
    (tmp_path / "monitor.csv").write_bytes(b"1.0,10,0.5\n2.0,\0\0\0\0\0,1.0\n3.0,10,1.5\n")
    tables = read(tmp_path)
    assert tables["episodes"].select("reward", "env_step_estimated").rows() == [(1, False), (3, True)]
    assert tables["problems"].select("code", "line").rows() == [("bad_line", 2)]
