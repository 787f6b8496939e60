import inspect
import json
import sys

import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import runlake
from helpers.lake import DATA
from runlake.cli import cli


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures") / "warehouse"
    runlake.ingest(DATA / "ml-agents-synthetic", folder)
    return folder


@pytest.fixture(scope="module")
def run(warehouse):
    return lambda *words: CliRunner().invoke(cli, [*map(str, words), "-w", str(warehouse)])


@pytest.mark.slow
def test_plot_passes_on_its_options(run, tmp_path):
    pytest.importorskip("matplotlib", reason="the plot extra is not installed")
    options = "-e syntheticball -a sac --run ball-* --group-by algorithm --bin-width 5e4 --budget 300000"
    result = run("plot", "-o", tmp_path / "a.svg", *options.split(), "--where", "seed < 3", "--title", "Synthetic data")
    assert result.exit_code == 0, result.output
    picture = (tmp_path / "a.svg").read_text(encoding="utf-8")
    for expected in ("SAC (2 runs)", "Synthetic data", "bins of 50,000 steps, up to 300,000 steps"):
        assert expected in picture
    assert "PPO (" not in picture


@pytest.mark.parametrize("name", ["plot", "compare"])
def test_python_has_each_option_of_the_command(name):
    flags = [max(option.opts, key=len) for option in cli.get_command(None, name).params]
    options = {flag.removeprefix("--").removeprefix("no-").replace("-", "_") for flag in flags}
    assert options - set(inspect.signature(getattr(runlake, name)).parameters) == set()


@pytest.mark.slow
def test_compare_gives_the_same_in_python_as_a_frame_and_in_print(run, warehouse, capsys):
    words, options = (
        ["compare", "-e", "syntheticball", "--budget", "common"],
        {"environment": "syntheticball", "budget": "common"},
    )
    frame = runlake.compare(warehouse, **options)
    printed = json.loads(run(*words, "--format", "json").stdout)
    assert len(printed) > 1
    assert_frame_equal(frame, pl.DataFrame(printed, frame.schema), rel_tol=1e-9)
    assert runlake.compare(warehouse, **options, format="latex", width=3.25) is None
    assert capsys.readouterr().out == run(*words, "--format", "latex", "--width", 3.25).stdout
    for wrong in ({"format": "html"}, {"width": 3.25}, {"format": "latex", "width": 0}):
        with pytest.raises(runlake.RunlakeError, match=r"format must be|width applies"):
            runlake.compare(warehouse, **wrong)


def test_a_missing_extra_gives_the_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = run("plot", "-o", "a.png")
    assert result.exit_code == 1
    assert "matplotlib" in result.output and 'pip install ".[plot]"' in result.output


def test_mistakes(run):
    assert "unknown file ending" in run("report", "-o", "report.pdf").output
    assert run("plot", "-o", "a.png", "--metric", "elo", "--phase", "eval").exit_code == 2
    assert run("plot", "-o", "a.png", "--bin-width", "0").exit_code == 2
