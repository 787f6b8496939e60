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
