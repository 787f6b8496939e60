import pytest

from helpers.rows import Rows


@pytest.fixture(scope="session")
def database():
    return Rows()


@pytest.fixture
def rows(database):
    database.clear()
    return database
