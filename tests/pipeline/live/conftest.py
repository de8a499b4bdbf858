import gc

import pytest


@pytest.fixture(autouse=True)
def _quick_collections():
    """`watch` collects garbage after each closing. This spares it all that pytest has loaded."""
    gc.freeze()
    yield
    gc.unfreeze()
