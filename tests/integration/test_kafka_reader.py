"""What only a real broker does: transactions, expiry, compression, and topics that come and go."""

import json
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from sourcesieve.pipeline.live.inputs import kafka as kafka_input
from sourcesieve.pipeline.live.inputs.kafka import KafkaReader
from tests.integration.servers import wait_until
from tests.pipeline.live.streams import START, click, dead_letters, has_read, job, watch


@pytest.fixture
def open_reader(kafka, monkeypatch):
    monkeypatch.setattr(kafka_input, "_METADATA_SECONDS", 2)
    with ExitStack() as stack:
        yield lambda topic, position=None: stack.enter_context(
            closing(KafkaReader(f"kafka://{kafka.address}/{topic}", job(), position))
        )


def messages(*numbers, partition=0):
    return [{"value": json.dumps(click(str(n), START)), "partition": partition} for n in numbers]


def read_until(reader, last):
    """The numbers that come, until `last` has and for some seconds more."""
    numbers = []

    def read():
        for delivery in reader.read():
            numbers.extend(map(int, delivery.batch.fields["publisher"].to_pylist()))
        return last in numbers

    wait_until(read, f"message {last}", 60)
    until = time.monotonic() + 3
    while time.monotonic() < until:
        read()
    return numbers


def test_an_open_transaction_is_no_quiet_and_an_aborted_one_no_backlog(kafka, open_reader):
    topic = kafka.topic()
    kafka.send(topic, messages(1))
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, **messages(2)[0])
    producer.flush(60)
    kafka.send(topic, messages(3))
    reader = open_reader(topic)
    assert read_until(reader, 1) == [1]
    assert not reader.drained(time.monotonic())
    producer.abort_transaction(60)
    assert read_until(reader, 3) == [3]
    assert (reader.backlog, reader.drained(time.monotonic())) == (0, {0})


def test_after_messages_expired_unread_the_oldest_left_are_read(kafka, open_reader, caplog):
    topic = kafka.topic()
    kafka.send(topic, messages(*range(10)))
    admin = kafka.admin()
    for deletion in admin.delete_records([TopicPartition(topic, 0, 8)]).values():
        deletion.result(60)
    assert read_until(open_reader(topic, {"0": 3}), 9) == [8, 9]
    assert "out of range" in caplog.text


@pytest.mark.parametrize(("restarted", "count"), [(False, 2), (True, 20)])
def test_a_topic_made_again_is_read_once_from_its_start(kafka, open_reader, restarted, count):
    topic = kafka.topic()
    kafka.send(topic, messages(*range(5)))
    read_until(reader := open_reader(topic), 4)
    admin = kafka.admin()
    admin.delete_topics([topic])[topic].result(60)
    wait_until(lambda: topic not in admin.list_topics(timeout=60).topics, "the deletion")
    kafka.topic(name=topic)
    kafka.send(topic, messages(*(new := range(100, 100 + count))))
    reader = open_reader(topic, reader.position) if restarted else reader
    assert read_until(reader, new[-1]) == list(new)
    kafka.send(topic, messages(500))
    assert read_until(open_reader(topic, reader.position), 500) == [500]


def test_a_partition_that_is_added_is_read(kafka, open_reader):
    topic = kafka.topic()
    kafka.send(topic, messages(1))
    read_until(reader := open_reader(topic), 1)
    admin = kafka.admin()
    admin.create_partitions([NewPartitions(topic, 2)])[topic].result(60)
    wait_until(lambda: len(admin.list_topics(timeout=60).topics[topic].partitions) == 2, "it")
    kafka.send(topic, messages(2, partition=1))
    assert read_until(reader, 2) == [2]


@pytest.mark.parametrize("count", [1, 11])
def test_a_batch_too_large_to_unpack_costs_only_its_own_messages(
    kafka, open_reader, tmp_path, count
):
    topic = kafka.topic()
    kafka.send(topic, messages(1))
    sizes = {"message.max.bytes": 10**9, "batch.size": 10**9, "linger.ms": 60_000}
    producer = Producer({"bootstrap.servers": kafka.address, "compression.type": "zstd"} | sizes)
    producer.list_topics(topic, 60)
    for _ in range(count):
        producer.produce(topic, b" " * (150_000_000 // count))
    assert producer.flush(60) == 0
    kafka.send(topic, messages(*range(2, 20)))
    assert read_until(open_reader(topic), 19) == list(range(1, 20))
    url, config = f"kafka://{kafka.address}/{topic}", job({"idle": "5s", "lateness": "9999d"})
    ledger = watch(url, config, tmp_path, has_read(20))
    assert (ledger.used, ledger.rejected) == (19, {"unreadable batch": 1})
    [(_, place, text)] = dead_letters(tmp_path)
    assert place == f"{topic} partition 0 offset 1"
    assert text.startswith(f"Offsets 1 to {count} are damaged")
