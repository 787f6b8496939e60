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


@pytest.mark.parametrize("seed", range(int(os.environ.get("RUNLAKE_TEST_SEEDS", "4"))))
def test_after_any_change_the_claims_are_those_of_a_fresh_crawl(tmp_path, snapshot, seed):
    rng = random.Random(seed)
    root = tmp_path / "results"
    for trainer in rng.sample(sorted(path for path in TRAINERS.iterdir() if path.is_dir()), 7):
        shutil.copytree(trainer, root / trainer.name)
    settings = load_settings([root], snapshot.root)
    claims, skipped = {}, 0
    for _ in range(25):
        crawl = crawl_sources(settings, State(), snapshot, None)
        replace(crawl.memory, snapshot=memory.identity(snapshot)).save(snapshot.root)
        [offering] = crawl.offerings.values()
        skipped += len(offering.tree.folders) - len(offering.open)
        claims = {key: claim for key, claim in claims.items() if claim[0] not in offering.places_before}
        assert claims.keys().isdisjoint(crawl.found)
        claims |= described(crawl)

        fresh = crawl_sources(settings._replace(warehouse=tmp_path / "no warehouse"), State(), None, None)
        assert (claims, crawl.problems) == (described(fresh), fresh.problems)
        assert crawl.passed_over in ([], fresh.passed_over)
        for _ in range(rng.randint(1, 3)):
            change(root, rng)
    assert skipped > 100
