import os

import pytest
from hypothesis import HealthCheck, settings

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
        patch.chdir(home)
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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, a file's tests share its fixtures, and those that need a server share one. Those go first."""
    for item in items:
        slow_start = item.path.parent.name in ("prefect", "cluster")
        item.add_marker(
            pytest.mark.xdist_group("servers" if slow_start else f"{item.path.parent.name}-{item.path.stem}")
        )
    items.sort(key=lambda item: item.path.parent.name not in ("prefect", "cluster"))
