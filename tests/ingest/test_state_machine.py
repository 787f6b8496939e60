"""Whatever happens between ingests, they end where one fresh ingest does, plus what the warehouse remembers."""

import os
import random
import shutil

import pytest

from helpers import ml_agents
from helpers.results import START, assert_same_rows, monitor
from runlake.warehouse.snapshot import integrity
from runlake.warehouse.snapshot.store import Warehouse


class Crash(KeyboardInterrupt):
    pass


class Machine:
    """Trainings come and go in a few folders. Each has rewards of its own thousand, so its rows can be told."""

    def __init__(self, lab, seed):
        self.lab, self.random = lab, random.Random(seed)
        self.folders = {}
        self.trainings = 0
        self.checks = 0
        self.ingested = {}

    def pick(self):
        return self.random.choice(sorted(self.folders)) if self.folders else self.rewrite()

    def write(self, name):
        number, launches = self.folders[name]
        for index, points in enumerate(launches):
            start = START + 100000 * number + 1000 * index
            if name.startswith("sb3"):
                monitor(self.lab.results / name, points.values(), start, f"{index}.monitor.csv")
            else:
                ml_agents.launch(points, start).write(self.lab.results / name / "Ball")

    def rewrite(self):
        name = self.random.choice(["sb3-a", "sb3-b", "unity-a", "unity-b"])
        shutil.rmtree(self.lab.results / name, ignore_errors=True)
        self.trainings += 1
        self.folders[name] = self.trainings, [{1000: 1000.0 * self.trainings, 2000: 1000.0 * self.trainings + 1}]
        self.write(name)
        return name

    def append(self):
        number, launches = self.folders[name := self.pick()]
        launches[-1][max(launches[-1]) + 1000] = 1000.0 * number + self.random.randrange(1000)
        self.write(name)

    def resume(self):
        number, launches = self.folders[name := self.pick()]
        launches.append({max(launches[-1]): 1000.0 * number + self.random.randrange(1000)})
        self.write(name)

    def delete(self):
        shutil.rmtree(self.lab.results / (name := self.pick()))
        del self.folders[name]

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
        self.ingested |= {number: sum(map(len, launches)) for number, launches in self.folders.values()}
        counts = self.lab.sql(
            "select floor(value / 1000), count(*)"
            " from (select value from metrics union all select reward from episodes) group by 1"
        )
        assert dict(counts) == self.ingested
        self.checks += 1
        present = self.lab.column("select run_id from runs where source_state = 'present'")
        assert_same_rows(self.lab.tables(), self.lab.fresh(f"fresh{self.checks}"), only=present)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_step_by_step_ingests_agree_with_a_fresh_one(lab, seed):
    machine = Machine(lab, seed)
    steps = [machine.append, machine.resume, machine.rewrite, machine.delete, machine.crash, machine.ingest]
    for step in machine.random.choices(steps, weights=[4, 2, 3, 1, 1, 3], k=30):
        step()
    machine.ingest()
    assert integrity.verify(Warehouse(lab.warehouse).current()) == []
