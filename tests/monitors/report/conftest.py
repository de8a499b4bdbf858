import pytest

from tests.monitors.report.shown import attacked_store, client


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return attacked_store(tmp_path_factory.mktemp("attacked"))


@pytest.fixture(scope="session")
def get(store):
    return client(store)
