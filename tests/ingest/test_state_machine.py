"""Whatever happens between ingests, no published row is lost, and whole runs are as in a fresh ingest."""

import errno
import os
import random
import shutil
from dataclasses import dataclass, field
from functools import partial

import pytest

from helpers import ml_agents
from helpers.results import START, assert_same_rows, monitor, table
from runlake.transforms.model import files
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse

FIRST_ROW = -1.0
"""Every table starts with this reward, as trainings with a fixed seed do."""
REWARDS = f"select value from metrics union all select reward from episodes where reward <> {FIRST_ROW}"


class Crash(KeyboardInterrupt):
    pass


@dataclass
class Training:
    number: int
    launches: list = field(default_factory=list)
    """The rewards of each file, by step."""
    paths: dict = field(default_factory=dict)
    """Of the launches whose file is on disk."""


class Machine:
    """Trainings come and go in a few folders. No two rewards are equal, so each row can be followed."""

    def __init__(self, lab, seed, patch):
        self.lab, self.random = lab, random.Random(seed)
        self.folders = {}
        self.trainings = self.rewards = self.checks = self.rules = 0
        self.published = set()
        self.locked = set()
        patch.setattr(files, "open", self.open, raising=False)

    def open(self, path, mode, buffering):
        if path in self.locked:
            raise PermissionError(errno.EACCES, "Permission denied")
        return open(path, mode, buffering)

    def pick(self):
        name = self.random.choice(sorted(self.folders)) if self.folders else self.rewrite()
        return name, self.folders[name]

    def reward(self):
        self.rewards += 1
        return float(self.rewards)

    def write(self, name, index):
        training, folder = self.folders[name], self.lab.results / name
        points, start = training.launches[index], START + 100000 * training.number + 1000 * index
        if name.startswith("sb3"):
            path = monitor(folder, points.values(), start - 999.9 * index, f"{index}.monitor.csv")
        elif name.startswith("unity"):
            path = ml_agents.launch(points, start).write(folder / "Ball")
        else:
            path = table(folder / "mine.csv", [FIRST_ROW, *points.values()])
        training.paths[index] = path

    def rewrite(self):
        name = self.random.choice(["sb3-a", "sb3-b", "unity-a", "unity-b", "table"])
        shutil.rmtree(self.lab.results / name, ignore_errors=True)
        self.trainings += 1
        self.folders[name] = Training(self.trainings, [{1000: self.reward(), 2000: self.reward()}])
        self.write(name, 0)
        return name

    def append(self):
        name, training = self.pick()
        points = training.launches[index := max(training.paths)]
        if name.startswith("sb3") or index == len(training.launches) - 1:
            points[max(points) + 1000] = self.reward()
        self.write(name, index)

    def add_file(self):
        """A resume, or a further worker's monitor."""
        name, training = self.pick()
        if name != "table":
            step = max(training.launches[-1])
            training.launches.append({step: self.reward(), step + 1000: self.reward()})
            self.write(name, len(training.launches) - 1)

    def delete(self):
        name, _ = self.pick()
        shutil.rmtree(self.lab.results / name)
        del self.folders[name]

    def delete_file(self):
        self.add_file()
        self.ingest()
        for training in self.folders.values():
            if len(training.paths) > 1:
                training.paths.pop(self.random.choice(sorted(training.paths))).unlink()
        self.ingest()

    def archive(self):
        """Make a file unreadable with its stamp unchanged, have every run read again, and restore the file."""
        self.ingest()
        _, training = self.pick()
        self.locked = {self.random.choice(sorted(training.paths.values())).as_posix()}
        self.rules += 1
        self.lab.configure(f'[[rules]]\npath = "**"\nlabels = {{ rule = "{self.rules}" }}')
        self.lab.ingest()
        assert set(self.lab.column(REWARDS)) >= self.published
        self.locked = set()

    def damage_cache(self):
        if self.lab.warehouse.exists():
            (self.lab.warehouse / "kinds.cache").write_bytes(b'{"kinds": []}')

    def damage_records(self):
        """Lose the pointer or the newest manifest, or leave JSON of the wrong shape in its place."""
        self.ingest()
        newest = max((self.lab.warehouse / "snapshots").iterdir())
        for path in (self.lab.warehouse / "pointer.json", newest / "manifest.json"):
            self.random.choice([path.unlink, partial(path.write_text, "[]"), path.touch])()

    def crash(self):
        """Stop an ingest at one of the file operations before its commit, and let it clean nothing up."""
        calls, fsync = iter(range(self.random.randrange(12), -1, -1)), os.fsync

        def stop(file):
            if not next(calls, 0):
                raise Crash
            fsync(file)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", stop)
            patch.setattr("runlake.warehouse.snapshot.commit.Draft.__exit__", lambda *_: None)
            self.append()
            with pytest.raises(Crash):
                self.lab.ingest()

    def ingest(self):
        self.lab.ingest()
        for training in self.folders.values():
            self.published.update(reward for index in training.paths for reward in training.launches[index].values())
        assert sorted(self.lab.column(REWARDS)) == sorted(self.published)
        assert sorted(self.lab.column("select path from runs where source_state = 'present'")) == sorted(
            f"{name}/mine.csv" if name == "table" else name for name in self.folders
        )
        self.checks += 1
        # A table that took another's place and first row has an id of its own.
        whole = [name for name, training in self.folders.items() if len(training.paths) == len(training.launches)]
        ids = self.lab.column(f"select run_id from runs where source_state = 'present' and path in {[*whole, '']}")
        fresh = self.lab.fresh(f"fresh{self.checks}")
        assert_same_rows(self.lab.tables(), {name: _of(rows, ids) for name, rows in fresh.items()}, only=ids)


def _of(rows, run_ids):
    return rows.filter(rows["run_id"].is_in(run_ids)) if "run_id" in rows else rows


WEIGHTS = {
    **{"append": 4, "add_file": 2, "rewrite": 4, "delete": 1, "delete_file": 1},
    **{"archive": 1, "damage_cache": 1, "damage_records": 1, "crash": 1, "ingest": 3},
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 5, 6])
def test_no_published_row_is_lost_and_whole_runs_agree_with_a_fresh_ingest(lab, seed, monkeypatch):
    machine = Machine(lab, seed, monkeypatch)
    steps = [*WEIGHTS, *machine.random.choices(list(WEIGHTS), weights=WEIGHTS.values(), k=15)]
    for step in machine.random.sample(steps, len(steps)):
        getattr(machine, step)()
    machine.ingest()
    assert integrity.verify(Warehouse(lab.warehouse).current()) == []
