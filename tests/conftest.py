import gc
import os

import pytest
from hypothesis import HealthCheck, settings

SLOW_FIXTURES = {"browser", "cluster", "hyper", "prefect_server", "s3", "site"}
"""A test that uses one of these needs no `slow` mark of its own."""
SLOWEST_FOLDERS = {"cluster", "page", "prefect"}
QUICKER_PREFECT = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",  # runlake uses no blocks
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # rounded down, so with less it never rests
}
"""Every server that a test starts has these settings. By default it stores events and task runs up to 5 s late."""

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle, its threads still spin in each process that imports numpy
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_settings_from_outside(tmp_path_factory):
    """Keep the developer's own runlake and Prefect settings out of the tests."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RUNLAKE_", "PREFECT_API"))]:
            patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(home / "prefect"))
        for name, value in QUICKER_PREFECT.items():
            patch.setenv(name, value)
        patch.chdir(home)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut could tell the difference. The processes that tests start still make the real call."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # which refuses a closed file too
        yield


@pytest.fixture
def lab(tmp_path):
    from helpers.results import Lab

    return Lab(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a test skips, unless it lacks the corpus")


def refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips") and "corpus" not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return refuse_skip((yield), collector.config)


def is_slow(item):
    needs_corpus = any("corpus" in mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif"))
    return needs_corpus or not SLOW_FIXTURES.isdisjoint(item.fixturenames) or item.get_closest_marker("slow")


def group_of(item):
    """Name the tests that one process runs together, so that they share a file's fixtures, or a server."""
    if "prefect_server" in item.fixturenames and item.path.parent.name == "prefect":
        return "prefect"
    if "site" in item.fixturenames:
        return "page"
    return f"{item.path.parent.name}-{item.path.stem}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the slow tests, and start with the groups that have some, so that all processes end at about one time."""
    slow_groups = set()
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if is_slow(item):
            item.add_marker(pytest.mark.slow)
            slow_groups.add(group_of(item))
    items.sort(key=lambda item: (item.path.parent.name not in SLOWEST_FOLDERS, group_of(item) not in slow_groups))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all that Prefect, Dask and pandas have loaded
