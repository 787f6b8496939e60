import pytest

from helpers.lake import age
from helpers.prefect import prefect_server  # noqa: F401
from helpers.sb3 import monitor


@pytest.fixture
def add_run(tmp_path):
    """Write a healthy run that ended long ago, unless other rows are given."""

    def add(name, rows=None):
        rows = rows or [(f"{reward}.{len(name)}", 100, reward) for reward in range(1, 21)]
        return age(monitor(tmp_path / "results" / name / "monitor.csv", rows))

    return add


@pytest.fixture
def results(tmp_path, add_run):
    add_run("first")
    return tmp_path / "results"


@pytest.fixture
def many_paths(tmp_path):
    """Empty folders whose paths together pass the 512 KiB that Prefect allows a flow's parameters."""
    parent = tmp_path.joinpath(*["long" * 60] * 3)
    folders = [parent / str(number) for number in range((512 << 10) // len(str(parent)) + 1)]
    for folder in folders:
        folder.mkdir(parents=True)
    return folders


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path.resolve() / "lake"
