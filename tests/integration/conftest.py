import pytest

from tests.integration.servers import Kafka


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A running broker. A test that stops it starts it again."""
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    try:
        broker.start()
        yield broker
    finally:
        broker.stop()
