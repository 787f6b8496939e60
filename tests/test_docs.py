"""The docs name what exists, and their examples run."""

import re
import runpy

import pytest

from helpers.lake import DATA, ROOT, command
from runlake.cli import cli
from runlake.core import config as settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def block(name, language):
    return re.search(rf"```{language}\n(.*?)```", text(name), re.DOTALL)[1]


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_every_command_and_option_is_documented(name):
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert f"`runlake {name}" in text("docs/commands.md")
    flags = [option.opts for option in cli.get_command(None, name).params if option.param_type_name == "option"]
    assert [spellings for spellings in flags if not any(f"{flag}" in manual for flag in spellings)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"(docs/{page.name})" in text("README.md")


def test_each_guarantee_names_tests_that_exist():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", text("docs/guarantees.md"))
    assert len(named) > 20
    assert [name for name in named if f"def {name}(" not in source] == []


def test_the_example_configuration_is_valid_and_every_key_is_documented(lab):
    lab.config.write_text(block("docs/configuration.md", "toml"))
    assert len(settings.load_settings(config=lab.config).rules) == 2
    assert [key for key in settings._KEYS if f"| `{key}` |" not in text("docs/configuration.md")] == []


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "example.py").write_text(block("docs/commands.md", "python").replace('"data"', repr(str(DATA))))
    monkeypatch.chdir(tmp_path)
    runpy.run_path("example.py")
    assert "CartPole-v1" in capsys.readouterr().out


def test_the_readme_shows_what_its_query_prints(tmp_path):
    assert command("ingest", DATA, cwd=tmp_path).returncode == 0
    query, _, shown = block("README.md", "console").removeprefix('$ runlake sql "').partition('"\n')
    assert command("sql", query, cwd=tmp_path).stdout == shown
