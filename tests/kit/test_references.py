"""References among settings, and a reader's say over the shared word lists. The settings are synthetic."""

import json

import pytest

from runlake.readers import FactKeys, FolderReader, JsonLines, Run, SettingsFile, read_folder
from runlake.transforms.kit.references import resolve_references
from runlake.transforms.model.settings import config_id


def resolved(values, prefix=""):
    run = Run("run")
    run.add_settings(values, prefix)
    resolve_references(run, prefix)
    return run.settings


@pytest.mark.parametrize("prefix", ["", "hydra"])
def test_a_reference_gives_the_value_and_type_of_what_it_names(prefix):
    train = {"lr": "${..rate}", "name": "${task.name}", "again": "${.name}", "title": "${.again}-${rate}"}
    settings = resolved({"rate": 0.5, "name": "outer", "task": {"name": "Ant"}, "train": train}, prefix)
    *_, rate, name, again, title = settings.values()
    assert rate == ("learning_rate", "0.5", 0.5, "float", False)
    assert [name.value, again.value, title.value] == ["Ant", "Ant", "Ant-0.5"]


@pytest.mark.parametrize(
    "text",
    ["${oc.env:HOME}", "${default:5,${n}}", "${gone}", "${n}${gone}", "${...n}", "${x}", "${task}", "${api_key}"],
)
def test_anything_else_stays_as_it_is_written(text):
    assert resolved({"n": 1, "task": {"name": "Ant"}, "api_key": "hunter2", "x": text})["x"].value == text


def test_references_cannot_multiply_a_text():
    values = {"k0": "x" * 50} | {f"k{n + 1}": f"${{k{n}}}" * 50 for n in range(9)}
    assert max(len(setting.value) for setting in resolved(values).values()) == 2500


def test_a_name_that_is_made_of_the_seed_splits_no_repeats():
    first, second = (resolved({"seed": seed, "lr": 1, "title": "run_${seed}"}) for seed in (1, 2))
    assert first["title"].value == "run_1"
    assert config_id(first) == config_id(second)


class Own(FolderReader):
    name = "own"
    log = JsonLines("own.jsonl", step=["step"])
    settings_files = (SettingsFile("config.json"),)
    references = True
    essential = ("task_name", "absent")
    parameters = (("tau", "gae_lambda"), ("discount", None))
    facts = FactKeys(environment=["task_name"])


def test_a_reader_overrules_the_shared_words_and_has_references_resolved(tmp_path):
    (tmp_path / "own.jsonl").write_text('{"step": 1, "loss": 2}\n')
    values = {"task": "walk", "task_name": "${task}", "tau": 0.9, "discount": 3, "device": "cpu"}
    (tmp_path / "config.json").write_text(json.dumps(values))
    [found] = read_folder(tmp_path, Own()).runs
    assert found.run.environment == "walk"
    assert [key for key, setting in found.run.settings.items() if setting.incidental] == ["device"]
    assert [setting.parameter for setting in found.run.settings.values()] == [None, None, "gae_lambda", None, None]
