"""The small parts that readers share."""

import re

import polars as pl
import pytest

from runlake.readers import File, Run
from runlake.transforms.kit.checkpoints import find_checkpoints
from runlake.transforms.kit.settings import (
    read_settings,
    setting_count,
    setting_name,
    setting_text,
    whole_number,
    whole_numbers,
)
from runlake.transforms.kit.status import status_from
from runlake.transforms.readers import is_never_opened, registry


def listed(location, size=0):
    return File(location, location.rpartition("/")[2], size, 0, "")


@pytest.mark.parametrize("value", [100000, 1e5, "1e5", "1.0e+5", "100000", "100000.0"])
def test_a_whole_number_is_read_however_it_was_saved(value):
    assert repr(whole_number(value)) == "100000"


@pytest.mark.parametrize(
    "value", [None, True, -1, "-1", 1.5, "1.5", "", "ten", "nan", float("nan"), "1e999", 2**63, "9" * 5000, [1], "²"]
)
def test_what_is_no_whole_number(value):
    assert whole_number(value) is None


def test_a_large_seed_keeps_its_last_digit():
    assert whole_number(str(2**62 + 1)) == 2**62 + 1


def test_a_column_of_whole_numbers():
    column = pl.Series([3.0, 2.5, None, float("nan"), float("inf"), 1e30, 0.0])
    assert whole_numbers(column).to_list() == [3, None, None, None, None, None, 0]


def test_a_look_up_takes_the_first_setting_of_its_type():
    run = Run("a")
    run.add_settings({"none": None, "off": -1, "seed": 0, "env": "<function f>", "task": {"name": "Ant"}})
    assert setting_count(run, "absent", "none", "off", "env", "seed") == 0
    assert setting_text(run, "absent", "none", "off") == "-1"
    assert setting_name(run, "absent", "none", "off", "env", "task.name") == "Ant"


@pytest.mark.parametrize(
    ("name", "content", "settings", "codes"),
    [
        ("a.JSON", '{"lr": 1e-3}', {"lr": 0.001}, []),
        ("a.yml", "seed: 1\n", {"seed": 1}, []),
        ("a.json", "[1]", {}, ["malformed"]),
        ("a.yaml", "- 1\n", {}, ["malformed"]),
        ("a.json", '{"lr": ', {}, ["cut_off"]),
    ],
)
def test_a_settings_file_gives_a_mapping_or_one_problem(tmp_path, name, content, settings, codes):
    size = (tmp_path / name).write_bytes(content.encode())
    file = listed((tmp_path / name).as_posix(), size)
    assert read_settings(file) == settings
    assert [problem.code for problem in file.problems] == codes


def test_a_pattern_gives_checkpoints():
    names = ["nn/a_100.pt", "nn/a_best.pt", "nn/a_20.pt", "nn/a_20.onnx", "nn/a_0.pt", "x.pt", "y.pt", "nn/notes.txt"]
    pattern = re.compile(r"nn/a_(\d+|best)\.(?:pt|onnx)|\w\.pt")
    found = find_checkpoints([listed(f"/run/{name}") for name in names], "/run", pattern, "env_step")
    assert [(row.step, row.step_unit, row.env_step, row.path, row.other_paths) for row in found] == [
        (0, "env_step", 0, "nn/a_0.pt", []),
        (20, "env_step", 20, "nn/a_20.onnx", ["nn/a_20.pt"]),
        (100, "env_step", 100, "nn/a_100.pt", []),
        (None, None, None, "nn/a_best.pt", []),
        (None, None, None, "x.pt", []),
        (None, None, None, "y.pt", []),
    ]
    assert all(row.file_exists for row in found)


def test_status_from_steps_and_budget():
    assert [status_from(steps, 100) for steps in (None, 0, 99, 100)] == ["unknown", "stopped", "stopped", "finished"]
    assert [status_from(steps, 100, unlogged=10) for steps in (89, 90)] == ["stopped", "finished"]
    assert [status_from(5, budget) for budget in (None, 0)] == ["unknown", "unknown"]


def test_names_that_are_never_opened():
    closed = ["a.PT", "a.png", "checkpoint", "ppo.cleanrl_model", "checkpoint-3.tune_metadata", "best", "500", "a.nn"]
    opened = ["progress.csv", "best.csv", "500.json", "events.out.tfevents.1.host.py"]
    assert [name for name in closed + opened if is_never_opened(listed(name))] == closed


def test_every_reader_says_what_it_looks_for():
    assert all(reader.looks_for for reader in registry().readers.values())


def test_a_setting_in_an_auxiliary_section_gets_no_shared_name():
    values = {"lr": 1, "rnd": {"lr": 2}, "agent": {"Teacher": {"lr": 3}}}
    plain, told = Run("a"), Run("b")
    plain.add_settings(values)
    told.add_settings(values, auxiliary=["teacher"])
    assert [setting.parameter for setting in plain.settings.values()] == ["learning_rate", None, "learning_rate"]
    assert [setting.parameter for setting in told.settings.values()] == ["learning_rate", None, None]
