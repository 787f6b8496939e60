"""The manual's way to a results section, and the notebook, work on the sample."""

import re
import shlex
import shutil

import nbformat
import polars as pl
import pytest
from nbclient import NotebookClient
from polars.testing import assert_frame_equal

from helpers.lake import DATA, ROOT, invoke

pytestmark = pytest.mark.slow
PAGE = (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(DATA / "sb3", folder / "data" / "sb3")  # all that either of them compares
    (folder / "docs").mkdir()
    return folder


def test_the_commands_make_the_table_shown_and_the_figures(clone):
    printed = []
    for line in block("sh").splitlines():
        done = invoke(*shlex.split(line.partition(" > ")[0])[1:], cwd=clone)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)
    assert printed[2].split() == block("text").split()
    assert r"\toprule" in printed[3] and r"A2C & \textbf{" in printed[3]
    assert [path.read_bytes()[:4] for path in clone.glob("*.pdf")] == [b"%PDF"] * 2


def test_the_notebook_is_stored_without_outputs_and_agrees_with_the_command(clone, monkeypatch):
    notebook = nbformat.read(ROOT / "docs" / "results.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(clone / "jupyter"))
    NotebookClient(
        notebook, timeout=300, startup_timeout=300, resources={"metadata": {"path": clone / "docs"}}
    ).execute()

    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in data for data in shown) == 2
    assert shown[-1]["text/plain"] == "(['CartPole-v1'], {'A2C': (5, 1), 'DQN': (5, 1), 'PPO': (5, 1)})"
    out = clone / "docs" / "paper"
    words = ["--where", "framework = 'sb3'", "--group-by", "algorithm", "--budget", "common", "--format", "csv"]
    printed = invoke("compare", "-w", out / "warehouse", *words).stdout
    assert_frame_equal(pl.read_csv(printed.encode()), pl.read_csv(out / "results.csv"))
