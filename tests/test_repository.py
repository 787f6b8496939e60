"""A clone works on every system, and is easy to search."""

import re
import subprocess
from collections import Counter

import pytest

from helpers.lake import ROOT

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")


@pytest.fixture(scope="module")
def paths():
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, encoding="utf-8").rstrip("\0").split("\0")
    assert "pyproject.toml" in listed
    return listed


def test_paths_leave_room_for_the_clones_own_folder_on_windows(paths):
    assert [path for path in paths if len(path) >= 120] == []


def test_no_two_paths_differ_only_in_letter_case(paths):
    assert len({path.casefold() for path in paths}) == len(paths)


def test_no_two_classes_share_a_name(paths):
    sources = [ROOT / path for path in paths if path.endswith(".py") and not path.startswith("tests/")]
    text = "\n".join(source.read_text(encoding="utf-8") for source in sources)
    counts = Counter(re.findall(r"^ *class (\w+)[(:\[]", text, re.MULTILINE))
    assert "Reader" in counts
    assert [name for name, count in counts.items() if count > 1] == []
