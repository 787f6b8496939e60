"""The docs name what exists, and their examples run."""

import json
import re
import runpy
import shlex

import click
import numpy as np
import pytest

from helpers.lake import DATA, ROOT, command
from runlake.cli import cli
from runlake.core import config as settings
from runlake.core.config_file import TopKeys

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def block(name, language):
    return re.search(rf"```{language}\n(.*?)```", text(name), re.DOTALL)[1]


def undocumented_flags(tool, manual):
    """Every spelling of an option must stand in the manual as a word of its own."""
    written = set(re.findall(r"[\w-]+", manual))
    flags = [flag for option in tool.params if isinstance(option, click.Option) for flag in option.opts]
    return [flag for flag in flags if flag not in written]


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_every_command_and_option_is_documented(name):
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert f"`runlake {name}" in text("docs/commands.md")
    assert undocumented_flags(cli.get_command(None, name), manual) == []


def test_a_flag_inside_another_word_is_not_documented():
    tool = click.Command("tool", params=[click.Option(["--width", "-w"]), click.Option(["--run"])])
    assert undocumented_flags(tool, "`--warehouse`, a half-width, `--run-id`") == ["--width", "-w", "--run"]
    assert undocumented_flags(tool, "`-w`, `--run NAME`") == ["--width"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"(docs/{page.name})" in text("README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_a_section_name_a_heading(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"^#+ (.*)", text(page.parent / target if target else page), re.MULTILINE)
        assert section in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], target


def test_the_example_configuration_is_valid_and_every_key_is_documented(lab):
    lab.config.write_text(block("docs/configuration.md", "toml"))
    assert len(settings.load_settings(config=lab.config).rules) == 2
    keys = TopKeys.__struct_fields__
    assert [key for key in keys if f"| `{key}` |" not in text("docs/configuration.md")] == []


@pytest.mark.slow
def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "example.py").write_text(block("docs/commands.md", "python").replace('"data"', repr(str(DATA))))
    monkeypatch.chdir(tmp_path)
    runpy.run_path("example.py")
    assert "CartPole-v1" in capsys.readouterr().out


@pytest.mark.slow
def test_the_readme_shows_the_table_and_the_figure_that_its_commands_make(tmp_path):
    image = pytest.importorskip("PIL.Image", reason="the plot extra is not installed")
    assert command("ingest", DATA, cwd=tmp_path).returncode == 0
    for example in block("README.md", "console").split("$ runlake ")[1:]:
        line, _, shown = example.partition("\n")
        assert command(*shlex.split(line), cwd=tmp_path).stdout.split() == shown.split()
    with image.open(ROOT / "docs/sample.png") as stored, image.open(tmp_path / "docs/sample.png") as made:
        records = [json.loads(one.info["Description"]) for one in (stored, made)]
        assert [records[0][key] for key in ("options", "shows")] == [records[1][key] for key in ("options", "shows")]
        if stored.info["Software"] == made.info["Software"]:  # another matplotlib may draw other pixels
            assert stored.size == made.size
            assert np.abs(np.asarray(stored, int) - np.asarray(made, int)).mean() < 0.1
