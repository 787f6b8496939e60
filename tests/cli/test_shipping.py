"""The commands of docs/shipping.md on the sample, and what `show` and `diff` say there."""

import json
import re
import shlex
import shutil

import pytest
from rich.cells import cell_len

from helpers.lake import DATA, ROOT, invoke, query

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "shipping.md").read_text(encoding="utf-8")
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The sample, with a stand-in for each model that its status files list, and a run with an awkward name."""
    folder = tmp_path_factory.mktemp("shipping")
    results = shutil.copytree(DATA / "ml-agents-synthetic", folder / "data/ml-agents-synthetic") / "results"
    for status in results.glob("*/run_logs/training_status.json"):
        for path in re.findall(r'"results/([^"]+\.(?:onnx|pt))"', status.read_text()):
            (results / path).write_text(path.ljust(100))
    (results / "ball-sac-3").rename(results / f"[red]{'球' * 45}\u202e")
    assert invoke(*shlex.split(COMMANDS[0])[1:], cwd=folder).returncode == 0
    return folder


def test_the_page_leads_to_the_best_model(project):
    for line in COMMANDS:
        done = invoke(*shlex.split(line)[1:], cwd=project)
        assert done.returncode == 0, (line, done.stderr)
    best = "select arg_max(step, (reward, step)) from checkpoints where path like '%/ball-ppo-2/%'"
    step = query(project / "runlake-warehouse", best)[0][0]
    [model] = (project / "Assets/Models").iterdir()
    assert model.read_text().strip() == f"ball-ppo-2/SyntheticBall/SyntheticBall-{step}.onnx"
    assert re.search(r"Deletable: \d+ \(\d+ files", done.stdout) and "ball-ppo-2" not in done.stdout
    assert "keep=yes, note=wider platform" in invoke("show", "ball-ppo-2", cwd=project).stdout


@pytest.mark.parametrize("words", ["show *red*", "history", "best", "checkpoints *red*", "diff *red* ball-ppo-1"])
def test_it_fits_a_terminal_and_a_name_stays_text(project, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True, raising=False)
    shown = invoke(*words.split(), cwd=project).stdout
    assert max(map(cell_len, shown.splitlines())) <= 80 and "\u202e" not in shown
    assert "[red]球" in shown or "trainer_type" in shown


def test_show_has_elo_lessons_and_every_behavior(project):
    tennis = invoke("show", "tennis-self-play", cwd=project).stdout
    assert re.search(r"ELO +[\d,]+ at the end", tennis) and "\nELO\n" in tennis and "█" in tennis and "(best)" in tennis
    walls = invoke("show", "walls-curriculum", cwd=project).stdout
    assert (
        "SyntheticBigWall" in walls and "SyntheticSmallWall" in walls and re.search(r"lessons +\w+ reached \d", walls)
    )


def test_diff_says_when_nothing_differs_and_keeps_json_whole(project):
    pair = ("diff", "ball-ppo-1", "ball-ppo-1")
    assert invoke(*pair, cwd=project).stdout == "No setting differs.\n"
    done = invoke(*pair, "--format", "json", cwd=project)
    assert (json.loads(done.stdout), done.stderr) == ([], "No setting differs.\n")
