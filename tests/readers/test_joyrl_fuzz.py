"""Generated logs: whatever happens to one, the rows that come out of it are rows that went in."""

import random

import numpy as np
import pytest

from helpers.joyrl import EPISODE_LINES, config, episode_lines, log_text, tables
from runlake.transforms.model.files import File
from runlake.transforms.readers.joyrl import records
from runlake.transforms.readers.joyrl.log import read_logs

NOISE = ["[Collector.pub_msg] SAMPLE CONSUMPTION SPEED per second: 12.5", "obs_space: Box([0. 1.\n 2.]), n_actions: 3"]


@pytest.fixture
def parse(tmp_path):
    def parse(data):
        path = tmp_path / "log.txt"
        path.write_bytes(data)
        file = File(path.as_posix(), path.name, len(data), 0, "")
        rows = [
            (reward, length)
            for launch in read_logs([file])
            for reward, length in zip(launch.episodes["reward"], launch.episodes["length"], strict=True)
        ]
        return rows, file.problems

    return parse


def generate(rng, dialect=None, count=12):
    """Return a log's records and its episodes. Quarters survive every dialect's rounding."""
    episodes = [(rng.randint(-(10 ** rng.randint(0, 6)), 10**5) / 4, rng.randint(1, 5000)) for _ in range(count)]
    messages = episode_lines(dialect or rng.choice(list(EPISODE_LINES)), episodes)
    for noise in NOISE:
        messages.insert(rng.randrange(len(messages)), noise)
    return [log_text([(at, message)]).encode() for at, message in enumerate(messages)], episodes


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r\r\n", b" \n\n", b" ", b""])
def test_line_ends_and_chunk_borders_change_nothing(parse, monkeypatch, line_end):
    rng = random.Random(1)
    for dialect in EPISODE_LINES:
        monkeypatch.setattr(records, "_CHUNK_BYTES", rng.randint(1, 300))
        lines, episodes = generate(rng, dialect)
        data = b"".join(lines) + log_text(["Finish training!"]).encode()
        assert parse(data.replace(b"\n", line_end)) == (episodes, [])


@pytest.mark.parametrize("dialect", EPISODE_LINES)
def test_a_log_cut_at_any_byte_gives_its_whole_lines_and_no_smaller_number(parse, dialect):
    episodes = [(12.25, 345), (-678.75, 901)]
    first, second = (log_text([line]).encode() for line in episode_lines(dialect, episodes))
    for size in range(1, len(second)):
        rows, problems = parse(first + second[:size])
        assert (rows, [(problem.code, problem.line) for problem in problems]) in (
            (episodes[:1], [("cut_off", 2)]),
            (episodes, []),
        ), second[:size]


def test_a_line_cut_short_by_the_next_is_reported_and_costs_no_other_row(parse):
    rng = random.Random(2)
    for _ in range(100):
        episodes = [(rng.randint(-9999, 9999) / 4, rng.randint(10, 999)) for _ in range(4)]
        lines = [log_text([line]).encode() for line in episode_lines(rng.choice(list(EPISODE_LINES)), episodes)]
        lines[1] = lines[1][: rng.randrange(35, len(lines[1]) - 1)].rstrip()
        rows, problems = parse(b"".join(lines))
        assert rows == [episodes[0], *episodes[2:]]
        assert [(problem.code, problem.line) for problem in problems] == [("bad_line", 2)]


def test_a_number_with_a_foreign_character_is_never_read(parse):
    rng = random.Random(3)
    for _ in range(120):
        lines, episodes = generate(rng, count=4)
        data = bytearray(b"".join(lines))
        at = rng.choice([at for at, byte in enumerate(data) if chr(byte).isdigit()])
        data[at] = ord(rng.choice("xO#?%/"))
        rows, problems = parse(bytes(data))
        assert set(rows) <= set(episodes)
        assert rows == episodes or problems


def test_scrambled_logs_do_not_crash(parse):
    rng = random.Random(4)
    for _ in range(120):
        lines, _ = generate(rng, count=5)
        extra = [*tables(config()), "update_step: 5, online_eval_reward: 1.0", "Start training!", "Finish testing!"]
        data = bytearray(log_text(rng.sample(extra, 12)).encode() + b"".join(lines))
        for _ in range(rng.randint(1, 12)):
            at, other = rng.randrange(len(data)), rng.randrange(len(data))
            patch = rng.choice([b"", b"9" * rng.randint(1, 50), b"\n", b"e999", b"[", data[other : other + 90]])
            data[at : at + rng.randint(0, 9)] = patch
        rows, _ = parse(bytes(data))
        assert all(np.isnan(length) or length == int(length) for _, length in rows)


@pytest.mark.parametrize("unit", ["0", "0 ", " ", ", 0", ", a: 0", "[", "00.0", "reward: "])
@pytest.mark.parametrize("opening", ["Episode: 1/2, Reward: ", "Episode: 1/2, Reward: [", "Episode: 1/2, Reward: 1"])
def test_long_repetitive_lines_are_refused_without_a_hang(parse, opening, unit):
    lines = [opening + unit * (size // len(unit)) + "?" for size in (900, 200_000)]
    rows, problems = parse(log_text(lines).encode())
    assert (rows, [problem.line for problem in problems]) == ([], [1, 2])
