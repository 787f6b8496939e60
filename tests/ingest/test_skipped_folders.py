"""A crawl offers only the folders that a change can concern, and still gives the claims of a fresh one."""

import os
import random
import shutil
from dataclasses import replace

import pytest

from helpers.lake import TRAINERS
from helpers.results import Lab, monitor
from runlake.core.config import load_settings
from runlake.flows.crawl import memory
from runlake.flows.crawl.find import crawl_sources
from runlake.flows.history.state import State
from runlake.warehouse.snapshot.store import Warehouse

pytestmark = pytest.mark.slow

# Names that readers look for above, beside and below a run.
FOLDERS = [
    "logs",
    "eval",
    "models",
    "summaries",
    "tb_logs",
    "sacred",
    "checkpoints",
    "results",
    ".hydra",
    "PPO_1",
    "Run",
]
FILES = ["meta.yaml", "config.yaml", "Config.yaml", "args.yml", "model_10.pt", "best_model.zip", "frame.png"]


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """The notes must be tied to some snapshot. What it holds does not matter to the claims."""
    lab = Lab(tmp_path_factory.mktemp("tied"))
    monitor(lab.results / "a", [1])
    lab.ingest()
    return Warehouse(lab.warehouse).current()


def described(crawl):
    claims = {key: found.claim() for key, (found, _) in crawl.found.items()}
    return {
        key: (claim.location, [(file.location, file.stamp, file.kind) for file in claim.files], claim.shared)
        for key, claim in claims.items()
    }


def change(root, rng):
    files = sorted(path for path in root.rglob("*") if path.is_file())
    folders = sorted(path for path in root.rglob("*") if path.is_dir())
    file, folder, target = rng.choice(files), rng.choice(folders), rng.choice([root, *folders])
    new_folder = target / rng.choice([*FOLDERS, folder.name, folder.name])
    new_file = target / rng.choice([rng.choice(FILES), file.name, file.name])
    action = rng.choice(["grow", "empty", "replace", "delete", "copy", "copy", "folder", "move", "clone", "remove"])
    if action == "grow":
        file.write_bytes(file.read_bytes() + b"\n")
    elif action == "empty":
        file.write_bytes(b"")
    elif action == "replace":
        file.write_bytes(rng.choice(files).read_bytes() + b"\n")
    elif action == "delete":
        file.unlink()
    elif action == "copy" and not new_file.exists():
        shutil.copyfile(file, new_file)
    elif action == "remove" and folder.parent != root:
        shutil.rmtree(folder)
    elif not new_folder.exists() and not new_folder.is_relative_to(folder):
        {"move": os.rename, "clone": shutil.copytree}.get(action, lambda _, new: new.mkdir())(folder, new_folder)


def follow(root, snapshot, changes):
    """Crawl, make a change, and so on. Return how many folders were skipped, and the number of claims each time."""
    settings = load_settings([root], snapshot.root)
    claims, skipped, counts = {}, 0, []
    for make_change in [lambda: None, *changes]:
        make_change()
        crawl = crawl_sources(settings, State(), snapshot, None)
        replace(crawl.memory, snapshot=memory.identity(snapshot)).save(snapshot.root)
        [offering] = crawl.offerings.values()
        skipped += len(offering.tree.folders) - len(offering.open)
        claims = {key: claim for key, claim in claims.items() if claim[0] not in offering.places_before}
        assert claims.keys().isdisjoint(crawl.found)
        claims |= described(crawl)
        counts.append(len(claims))

        fresh = crawl_sources(settings._replace(warehouse=root.parent / "no warehouse"), State(), None, None)
        assert (claims, crawl.problems) == (described(fresh), fresh.problems)
        assert crawl.passed_over in ([], fresh.passed_over)
    return skipped, counts


@pytest.mark.parametrize("seed", range(int(os.environ.get("RUNLAKE_TEST_SEEDS", "3"))))
def test_after_any_change_the_claims_are_those_of_a_fresh_crawl(tmp_path, snapshot, seed):
    rng = random.Random(seed)
    root = tmp_path / "results"
    for trainer in rng.sample(sorted(path for path in TRAINERS.iterdir() if path.is_dir()), 7):
        shutil.copytree(trainer, root / trainer.name)
    skipped, _ = follow(root, snapshot, [lambda: [change(root, rng) for _ in range(rng.randint(1, 3))]] * 25)
    assert skipped > 100


def test_an_unchanged_folder_passes_to_a_run_above_it_and_back(tmp_path, snapshot):
    run = tmp_path / "results/run"
    monitor(run / "eval", [1])
    changes = [lambda: monitor(run, [2]), lambda: [file.unlink() for file in run.glob("*.csv")]]
    assert follow(run.parent, snapshot, changes)[1] == [1, 1, 1]


def test_so_does_one_that_a_general_reader_takes_beside_a_trainers_run(tmp_path, snapshot):
    events = min((TRAINERS / "tensorboard-torch").rglob("*tfevents*"))
    run = tmp_path / "results/run"
    monitor(run / "1700000000.123456", [1])
    shutil.copy(events, run / "1700000000.123456/events.out.tfevents.1.a")
    own = run / "events.out.tfevents.2.a"
    follow(run.parent, snapshot, [lambda: shutil.copy(events, own), own.unlink])


def test_hydras_settings_reach_and_leave_an_unchanged_run(tmp_path, snapshot):
    job = tmp_path / "results/job"
    monitor(job / "ppo", [1])
    (job / ".hydra").mkdir()
    settings = job / ".hydra/config.yaml"
    changes = [lambda: settings.write_text("lr: 1"), lambda: monitor(job / "dqn", [2])]
    changes += [lambda: shutil.rmtree(job / "dqn"), settings.unlink]
    assert follow(job.parent, snapshot, changes)[1] == [1, 1, 2, 1, 1]
