"""Generated status files: a wrong value is reported, and is never a crash or a row that the file does not hold."""

import json
import random

import pytest

from helpers.ml_agents import saves, status_text
from runlake.transforms.model.files import File
from runlake.transforms.model.reader import Claim
from runlake.transforms.readers.ml_agents import READER

STRANGE = [True, False, "12", "", "\ud800", [], [7], [[]], {}, {"steps": "1"}, -3, 1.5, 10**30, 10**400, 1e400, None]
FIELDS = ("steps", "reward", "creation_time", "file_path", "auxillary_file_paths")


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "training_status.json"
        path.write_text(text)
        file = File(path.as_posix(), path.name, path.stat().st_size, 0, "")
        return list(READER.read(Claim(file.location, [file]))), file.problems

    return read


def generate(rng):
    steps = sorted(rng.sample(range(10**7), rng.randint(1, 5)))
    return [(step, rng.choice([None, rng.uniform(-9, 9)]), 1.7e9 + step) for step in steps]


def rows(runs):
    return [(save.step, save.reward, save.created_at) for run in runs for save in run.checkpoints]


def is_allowed(field, value):
    if field == "steps" or isinstance(value, bool):
        return False
    if field == "reward":
        return value is None or value in (-3, 1.5, 10**30, 1e400)
    if field == "creation_time":
        return value is None or value == 1.5
    return value is None or (isinstance(value, str) if field == "file_path" else value == [])


@pytest.mark.parametrize("field", FIELDS)
def test_a_wrong_type_is_reported_and_costs_only_that_value(read, field):
    rng = random.Random(field)
    for value in STRANGE:
        listed = generate(rng)
        checkpoints = saves("Ball", *listed)["checkpoints"]
        at = rng.randrange(len(listed))
        checkpoints[at][field] = value
        runs, problems = read(status_text({"Ball": {"checkpoints": checkpoints}}))

        allowed = is_allowed(field, value)
        step, reward, time = listed[at]
        kept = float(value) if allowed and field in FIELDS[1:3] and value is not None else None
        changed = {"steps": [], "reward": [(step, kept, time)], "creation_time": [(step, reward, kept)]}
        assert rows(runs) == listed[:at] + changed.get(field, [listed[at]]) + listed[at + 1 :], value
        assert [f"checkpoints[{at}].{field}" in problem.message for problem in problems] == [True] * (not allowed)


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_any_part_can_be_replaced_or_removed(read):
    rng = random.Random(2)
    for _ in range(200):
        listed = generate(rng)
        document = json.loads(status_text({"Ball": saves("Ball", *listed) | {"elo": 1.0}, "wall": {"lesson_num": 1}}))
        for node, key in rng.sample(list(places(document)), 3):
            if isinstance(node, dict) and rng.random() < 0.3:
                del node[key]
            else:
                node[key] = rng.choice(STRANGE)
        runs, problems = read(json.dumps(document))

        written = {step: (reward, time) for step, reward, time in listed}
        for step, reward, time in rows(runs):
            assert reward in (written[step][0], None, -3, 1.5, 1e30, 1e400)
            assert time in (written[step][1], None, 1.5)
        texts = [problem.message for problem in problems]
        for run in runs:
            texts += [run.name, *run.attributes.values(), *(save.path for save in run.checkpoints)]
        assert not any("\ud800" in text for text in texts if text)


def test_a_file_cut_anywhere_gives_no_checkpoint_and_says_so(read):
    text = status_text({"Ball": saves("Ball", (123456, 78.9, 1.7e9))})
    for length in range(0, len(text), 7):
        runs, problems = read(text[:length])
        assert (len(runs), rows(runs), len(problems)) == (1, [], 1), length


@pytest.mark.parametrize("text", ["[]", "[1]", "null", "7", '"text"', '{"Ball": 3}', '{"metadata": []}'])
def test_another_shape_is_an_error(read, text):
    runs, problems = read(text)
    assert (rows(runs), [problem.severity for problem in problems]) == ([], ["error"])
