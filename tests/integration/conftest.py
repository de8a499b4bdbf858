import os
import sys
from pathlib import Path

import pytest

from tests.integration.servers import Kafka

# Beam starts its worker processes with whichever `python` is on the path.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A running broker. A test that stops it starts it again."""
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    try:
        broker.start()
        yield broker
    finally:
        broker.stop()
