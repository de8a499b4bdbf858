import gc

import pytest


@pytest.fixture(autouse=True)
def _quick_collections():
    """`watch` collects garbage after each closing. This spares it all that pytest has loaded."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
