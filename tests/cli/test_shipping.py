"""The commands of docs/shipping.md on the sample, and what `show` and `diff` say there."""

import json
import re
import shlex
import shutil

import pytest
from rich.cells import cell_len

from helpers.events import START
from helpers.lake import DATA, ROOT, invoke, query
from helpers.ml_agents import launch, saves, trainer, write_exit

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


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True, raising=False)


@pytest.mark.parametrize(
    "words", ["runs", "show *red*", "history", "best", "checkpoints *red*", "diff *red* ball-ppo-1"]
)
def test_it_fits_a_terminal_and_a_name_stays_text(project, terminal, words):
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


def test_false_starts_and_long_settings_read_well_on_a_terminal(lab, terminal):
    long = {"gail": {"network_settings": {"goal_conditioning_type": "hyper"}, "demo_path": "Demos/" * 8 + "a.demo"}}
    tries = {"Test2": {1000: 1}, "Test10": {400: 2}, "Test11": {}}
    for number, (name, rewards) in enumerate(tries.items()):
        start, settings = START + 1000 * number, trainer(reward_signals=long) if name == "Test10" else trainer()
        launch(rewards, start, settings).write(lab.results / name / "Ball")
        status = {"Ball": saves("Ball", (max(rewards, default=957), None, start + 50))}
        write_exit(lab.results / name, {"Ball": settings}, status, (start - 5, start + 100))
    lab.ingest()
    lab.invoke("tag", "Test1*", "sensor=rays")
    listed = re.findall(
        r"^(Test\d+) +20\d\d-\d\d-\d\d +stopped +([\d,]+) +(\S+) *(.*)", lab.invoke("runs").stdout, re.M
    )
    assert listed == [
        ("Test2", "1,000", "1", ""),
        ("Test10", "400", "2", "sensor=rays"),
        ("Test11", "957", "-", "sensor=rays"),
    ]
    assert re.search(r"Test10 +sensor=rays +tag +\w{16}\nTest11", lab.invoke("tag").stdout)
    history = lab.invoke("history").stdout
    assert "no score at a step in common with Test2" in history and "Test11: no reward logged in 957 steps" in history
    shown = lab.invoke("show", "Test10").stdout
    assert re.search(r"setting +here +other runs", shown) and "\ngoal_conditioning_type" in shown
