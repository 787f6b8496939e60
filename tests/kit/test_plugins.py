"""Readers from other packages, and what has runs read again."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.lake import ROOT, TRAINERS
from helpers.plugins import install
from runlake.transforms import readers

pytestmark = pytest.mark.slow

# The example of release 0.1.0's manual. Plug-ins were written after it, so it must keep working as it is.
RELEASED_READER = """
import polars as pl

from runlake.readers import Claim, Reader, Run, read_json


class Acme(Reader):
    name = "acme"

    def claim(self, folder):
        if file := folder.file("acme.json"):
            yield Claim(folder.location, [file])

    def read(self, claim):
        run = Run(claim.name)
        if result := read_json(claim.files[0]):  # None if the file is damaged, which read_json has then reported
            run.algorithm, run.seed = result["algorithm"], result["settings"]["seed"]
            run.started_at = result["started"]
            run.marks = [str(result["started"])]
            run.add_settings(result["settings"])
            episodes = pl.DataFrame(result["episodes"], schema=["reward", "length"], orient="row")
            run.add_episodes(episodes.with_columns(env_step=pl.col("length").cum_sum()))
        yield run


READER = Acme()
"""
RELEASED_RESULT = """
{"started": 1700000000.25, "algorithm": "ppo", "settings": {"seed": 3, "lr": 0.001},
 "episodes": [[12.0, 12], [17.0, 17], [31.0, 31]]}
"""

OWN_CLEANRL = """
from runlake.readers import EventFiles, FolderReader

class Own(FolderReader):
    name = "cleanrl"
    log = EventFiles([["charts/episodic_return"]])

    def complete(self, run, log, claim):
        run.environment = "from the plug-in"

READER = Own()
"""

LIST_IMPORTS = """
import sys
from runlake.transforms.readers import registry

registry()
del sys.modules["runlake.api"], sys.modules["runlake.results"]  # they come with any import from runlake
for name, module in list(sys.modules.items()):
    if name.startswith("runlake.") and not hasattr(module, "__path__"):
        print(module.__file__)
"""


def test_the_example_of_the_manual(lab):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/extending.md").read_text(encoding="utf-8"), re.DOTALL)
    settings, log, reader, trial, project = blocks
    (lab.results / "first/saves").mkdir(parents=True)
    for name, content in {"config.yaml": settings, "acme.jsonl": log, "saves/model_29.pt": ""}.items():
        (lab.results / "first" / name).write_text(content)
    environment = install(lab.folder / "site", reader, project.splitlines()[1].replace('"', ""))

    subprocess.run([sys.executable, "-c", trial], cwd=lab.folder, env=environment, check=True)
    assert not lab.warehouse.exists()

    assert lab.command("ingest", "results", env=environment).returncode == 0
    assert lab.sql("select framework, algorithm, seed, total_steps, status from runs") == [
        ("acme", "PPO", 3, 60, "finished")
    ]
    assert lab.sql("select env_step, reward, length from episodes order by 1") == [
        (12, 12, 12),
        (29, 17, 17),
        (60, 31, 31),
    ]
    assert lab.sql("select env_step, reward from evaluations") == [(60, 40.5)]
    assert lab.sql("select env_step, path from checkpoints") == [(29, "first/saves/model_29.pt")]


def test_the_example_of_the_first_release(lab):
    (lab.results / "first").mkdir()
    (lab.results / "first/acme.json").write_text(RELEASED_RESULT)
    environment = install(lab.folder / "site", RELEASED_READER, "acme = runlake_acme:READER")
    assert lab.command("ingest", "results", env=environment).returncode == 0
    assert lab.sql("select framework, algorithm, seed, total_steps from runs") == [("acme", "PPO", 3, 60)]
    assert lab.sql("select env_step, reward from reward_curves order by 1") == [(12, 12), (29, 17), (60, 31)]


def test_a_plug_in_replaces_the_built_in_reader_of_its_name_but_not_another_plug_in(lab):
    lab.ingest(TRAINERS / "cleanrl")
    run_ids = lab.column("select run_id from runs order by 1")
    environment = install(lab.folder / "site", OWN_CLEANRL, "first = own:READER\nsecond = own:READER")
    done = lab.command("ingest", TRAINERS / "cleanrl", env=environment)
    assert re.findall(r"'(\w+)' could not be loaded", done.stdout) == ["second"]
    assert lab.sql("select distinct framework, environment from runs") == [("cleanrl", "from the plug-in")]
    assert lab.column("select run_id from runs order by 1") == run_ids


@pytest.fixture
def revision_now():
    def forget():
        readers.revision.cache_clear()
        readers._shared_code.cache_clear()

    yield lambda: forget() or readers.revision("cleanrl")
    forget()


def test_a_change_to_any_module_that_readers_import_has_runs_read_again(monkeypatch, revision_now):
    listed = subprocess.run([sys.executable, "-c", LIST_IMPORTS], capture_output=True, text=True, check=True)
    modules = [Path(line).resolve() for line in listed.stdout.splitlines()]
    assert {"formats", "kit", "model", "readers", "schema", "core"} <= {module.parent.name for module in modules}
    before, read_bytes = revision_now(), Path.read_bytes

    def is_noticed(module):
        def edited(file):
            return read_bytes(file) + b"#" * (file.name == module.name and file.samefile(module))

        monkeypatch.setattr(Path, "read_bytes", edited)
        return revision_now() != before

    assert [module for module in modules if not is_noticed(module)] == []
    assert not is_noticed(ROOT / "report" / "__init__.py")
