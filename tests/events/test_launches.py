"""The superseding rule, on event files and on frames."""

import shutil

import polars as pl
import pytest

from helpers.events import START, EventFile, claim_of, read_files
from runlake.transforms.formats.tfevents import is_event_file
from runlake.transforms.kit.launches import label_launches


def launches(folder, *logged):
    """Write one file for each dict of steps by tag, an hour apart."""
    paths = []
    for number, tags in enumerate(logged):
        file = EventFile(START + 3600 * number, pid=number).text("settings", str(number + 1))
        for tag, steps in tags.items():
            file.scalars(tag, [(step, number) for step in steps])
        paths.append(file.write(folder))
    return read_files(*reversed(paths))


def counted(rows, tag="r"):
    return rows.filter(tag=tag, superseded=False).select("launch", "step").rows()


CASES = {
    "resume": ([[10, 20, 30, 40], [30, 40, 50]], [(1, 10), (1, 20), (2, 30), (2, 40), (2, 50)]),
    "resume that ends sooner": ([[10, 20, 30, 40], [20]], [(1, 10), (2, 20)]),
    "resume from step 1": ([[0, 1, 2], [1, 2]], [(1, 0), (2, 1), (2, 2)]),
    "second resume from further back": ([[1, 2, 3, 4], [4, 5], [3]], [(1, 1), (1, 2), (3, 3)]),
    "shorter restart": ([[10, 20, 30], [10, 20]], [(1, 10), (1, 20), (1, 30)]),
    "longer restart": ([[10, 20], [10, 20, 30]], [(2, 10), (2, 20), (2, 30)]),
    "tie": ([[10, 20], [10, 20]], [(2, 10), (2, 20)]),
    "restart whose first episode is longer": ([[14, 60, 900], [22, 70]], [(1, 14), (1, 60), (1, 900)]),
    "restart that wins by resuming": ([[1, 2, 3], [1, 2], [2, 3, 4]], [(2, 1), (3, 2), (3, 3), (3, 4)]),
    "equal steps": ([[5, 5, 6, 6]], [(1, 5), (1, 5), (1, 6), (1, 6)]),
}


@pytest.mark.parametrize(("steps", "expected"), CASES.values(), ids=CASES)
def test_the_rule(tmp_path, steps, expected):
    log, rows, _ = launches(tmp_path, *({"r": own} for own in steps))
    assert counted(rows) == expected
    assert rows.height == sum(map(len, steps))
    assert log.series("r").equals(rows.drop("tag", "step_unit"))
    assert log.max_step == expected[-1][1]

    frame = pl.DataFrame([(step, pid) for pid, own in enumerate(steps) for step in own], ["step", "pid"], orient="row")
    assert label_launches(frame, launch="pid").filter(superseded=False).select("launch", "step").rows() == expected


def test_a_resume_goes_on_with_the_attempt_that_got_there(tmp_path):
    _, rows, _ = launches(tmp_path, {"r": [10, 20, 30, 40]}, {"r": [10]}, {"r": [50]})
    assert counted(rows) == [(1, 10), (1, 20), (1, 30), (1, 40), (3, 50)]


def test_a_resume_supersedes_tag_by_tag(tmp_path):
    first = {"r": [10, 20, 30], "loss": [1, 2, 3], "old": [10, 30], "once": [0]}
    log, rows, _ = launches(tmp_path, first, {"r": [20], "loss": [3], "once": [0]})
    assert counted(rows) == [(1, 10), (2, 20)]
    assert counted(rows, "loss") == [(1, 1), (1, 2), (2, 3)]
    assert counted(rows, "old") == [(1, 10), (1, 30)]
    assert counted(rows, "once") == [(2, 0)]
    assert [launch.verdict.resumed for launch in log.launches] == [False, True]


def test_a_tag_that_comes_late_does_not_make_a_restart_a_resume(tmp_path):
    first = {"r": [10, 20, 30, 40], "a": [10, 40], "b": [10, 40]}
    _, rows, _ = launches(tmp_path, first, {"r": [20, 30], "a": [10, 30], "b": [10, 30]})
    assert rows.filter(superseded=False)["launch"].unique().to_list() == [1]


def test_launches_without_scalars_or_with_other_tags_supersede_nothing(tmp_path):
    log, rows, _ = launches(tmp_path, {"test": [1]}, {"r": [10, 20]}, {})
    assert not rows["superseded"].any()
    assert [launch.first_step for launch in log.launches] == [1, 10, None]
    last_steps = [max((span.high for span in launch.spans.values()), default=None) for launch in log.launches]
    assert last_steps == [1, 20, None]
    assert log.texts == {"settings": "2"}
    assert log.ended_at == START + 3603


def test_checkpoints_can_be_placed_in_their_launch(tmp_path):
    log, _, _ = launches(tmp_path, {"r": [10, 20, 30]}, {"r": [20, 30]})
    first, second = log.launch_at(START + 10), log.launch_at(START + 4000)
    assert [first.is_superseded(19), first.is_superseded(20), second.is_superseded(20)] == [False, True, False]
    assert log.launch_at(START - 1) is None


def test_files_written_side_by_side_are_one_launch(tmp_path):
    paths = [EventFile(START + n, pid=n).scalars("r", dict.fromkeys(range(5), n)).write(tmp_path) for n in range(2)]
    paths.append(EventFile(START + 20, pid=1, count=1).scalar("loss", 1, 1).write(tmp_path))
    log, rows, _ = read_files(*paths)
    assert (len(log.launches), rows.height, rows["superseded"].any()) == (1, 11, False)
    assert [file.name for file in log.files_of("loss")] == [paths[2].name]


def test_a_writer_that_outlives_two_attempts_does_not_splice_them(tmp_path):
    paths = [EventFile(START + at, pid=at).scalars("r", {1: at, 2: at}).write(tmp_path) for at in (0, 100)]
    paths.append(EventFile(START + 1).scalar("memory", 1, 1, time=START + 500).write(tmp_path))
    assert read_files(*paths)[1].filter(tag="r", superseded=False)["value"].to_list() == [100, 100]


def test_a_copy_beside_its_original_counts_once(tmp_path):
    file = EventFile().scalars("r", {1: 1, 2: 2})
    copy = file.write(tmp_path, f"{file.name} (1)")
    twin = EventFile(pid=7).scalars("r", {1: 5, 2: 6}).write(tmp_path)
    _, rows, problems = read_files(copy, twin, file.scalar("r", 3, 3).write(tmp_path))
    assert sorted(rows["value"]) == [1, 2, 3, 5, 6]
    assert [(problem.location, problem.severity) for problem in problems] == [(copy.as_posix(), "info")]


def test_start_fingerprints_outlast_growing_moving_and_resuming(tmp_path):
    file = EventFile()
    path = file.write(tmp_path)
    path.write_bytes(b"")
    marks = read_files(path)[0].start_fingerprints
    assert len(marks) == 1 and "host" not in marks[0]
    moved = file.scalar("r", 1, 1).write(tmp_path / "moved")
    later = EventFile(START + 50).write(tmp_path / "moved")
    both = read_files(later, moved)[0].start_fingerprints
    assert both[:1] == marks and both[1] != marks[0]

    renamed = shutil.copy(moved, tmp_path / "mine")
    before = read_files(renamed)[0].start_fingerprints
    assert (
        read_files(file.scalar("r", 2, 2, time=START - 5).write(tmp_path, "mine"))[0].start_fingerprints == before != []
    )


def test_companions_of_event_files_are_not_event_files(tmp_path):
    names = ["events.out.tfevents.1.h", "a.TFEVENTS", "._events.out.tfevents.1.h", "x.tfevents.1.h.profile-empty"]
    claim = claim_of(*(EventFile().write(tmp_path, name) for name in names))
    assert [is_event_file(file) for file in claim.files] == [True, True, False, False]


@pytest.mark.parametrize(
    ("steps", "repeats", "numbers", "superseded"),
    [
        ([], True, [], []),
        ([1, 2, 3, 2, 3], True, [1, 1, 1, 2, 2], [0, 1, 1, 0, 0]),
        ([1, 1, 2], True, [1, 1, 1], [0, 0, 0]),
        ([1, 1, 2], False, [1, 2, 2], [1, 0, 0]),
        ([None, 1, None, 2, 1], False, [1, 1, 1, 1, 2], [0, 0, 0, 0, 1]),
        ([None, None], False, [1, 1], [0, 0]),
    ],
)
def test_a_frame_has_a_new_launch_where_its_step_goes_back(steps, repeats, numbers, superseded):
    frame = label_launches(pl.DataFrame({"n": steps}, {"n": pl.Int64}), "n", repeats=repeats)
    assert (frame["launch"].to_list(), frame["superseded"].to_list()) == (numbers, superseded)
