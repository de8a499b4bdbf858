"""What only a real broker does: transactions, expiry, compression, and topics that come and go."""

import json
import os
import time
from contextlib import ExitStack, closing

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from sourcesieve.monitors.errors import SourcesieveError
from sourcesieve.pipeline.live.inputs import kafka as kafka_input
from sourcesieve.pipeline.live.inputs.kafka import KafkaReader
from tests.integration.servers import Kafka, wait_until
from tests.pipeline.live.streams import START, click, dead_letters, has_read, job, watch


@pytest.fixture
def open_reader(kafka, monkeypatch):
    monkeypatch.setattr(kafka_input, "_METADATA_SECONDS", 2)
    with ExitStack() as stack:
        yield lambda topic, position=None, reset="earliest": stack.enter_context(
            closing(KafkaReader(f"kafka://{kafka.address}/{topic}", resetting(reset), position))
        )


def resetting(reset):
    return job({"kafka": {"auto.offset.reset": reset} if reset != "earliest" else {}})


def messages(*numbers, partition=0):
    return [{"value": json.dumps(click(str(n), START)), "partition": partition} for n in numbers]


def read_until(reader, last, linger=1.5):
    """The numbers that come, until `last` has and for some seconds more."""
    numbers = []

    def read():
        for delivery in reader.read():
            numbers.extend(map(int, delivery.record_batch.fields["publisher"].to_pylist()))
        return last in numbers

    wait_until(read, f"message {last}", 60)
    until = time.monotonic() + linger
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


def test_a_truncated_log_is_read_on_from_the_cut(kafka, open_reader, caplog):
    """A power cut takes the end of the log, and other messages get the offsets that were lost."""
    topic = kafka.topic()
    kafka.send(topic, messages(*range(5)))
    (segment,) = (kafka.data / f"{topic}-0").glob("*.log")
    survives = segment.stat().st_size
    kafka.send(topic, messages(*range(5, 10)))
    read_until(running := open_reader(topic), 9, linger=0)
    saved = json.loads(json.dumps(running.position))
    kafka.stop()
    os.truncate(segment, survives)
    kafka.start()

    kafka.send(topic, messages(100, 101))
    assert read_until(open_reader(topic, saved), 101) == [100, 101]
    assert "going back from offset 10 to 5" in caplog.text
    without_epoch = open_reader(topic, {"0": 10}, reset="latest")  # as format 1 has it
    wait_until(lambda: without_epoch.read() or without_epoch.position["0"] == 7, "the reset", 60)
    kafka.send(topic, messages(*range(102, 110)))  # the log is now longer than it was
    assert read_until(without_epoch, 109, linger=0) == list(range(102, 110))
    for reader in (running, open_reader(topic, saved), open_reader(topic, saved, "latest")):
        assert read_until(reader, 109, linger=0) == list(range(100, 110))
    with pytest.raises(SourcesieveError, match=r"auto.offset.reset is error.*truncation"):
        read_until(open_reader(topic, saved, "error"), 109)


def committed(kafka, topic, group):
    """Asked of a consumer, since an admin client can crash while the coordinator restarts."""
    with closing(Consumer({"bootstrap.servers": kafka.address, "group.id": group})) as consumer:
        return consumer.committed([TopicPartition(topic, 0)], 60)[0].offset


def test_a_change_of_leader_neither_repeats_nor_loses_a_message(kafka, open_reader, tmp_path):
    committed(kafka, kafka.topic(), "any")  # so that the groups' own topic is on the first broker
    second, admin = Kafka(tmp_path, joins=kafka), kafka.admin()

    def partition():
        return admin.list_topics(topic, 60).topics[topic].partitions[0]

    try:
        second.start()
        wait_until(lambda: len(admin.list_topics(timeout=60).brokers) == 2, "the second broker")
        topic = kafka.topic(replicas=[2, 1])
        kafka.send(topic, messages(1, 2))
        reader = open_reader(topic)
        assert read_until(reader, 2, linger=0) == [1, 2]
        assert partition().leader == 2
    finally:
        second.stop()
    saved = reader.position
    wait_until(lambda: partition().leader == 1, "the new leader")
    kafka.send(topic, messages(3, 4))
    assert read_until(reader, 4) == read_until(open_reader(topic, saved, "error"), 4) == [3, 4]
    assert reader.position["epochs"]["0"] > saved["epochs"]["0"]


def test_the_gaps_of_a_compacted_topic_are_no_loss_and_no_backlog(kafka, open_reader):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.topic(**eager)
    kafka.send(topic, [message | {"key": "same"} for message in messages(*range(3))])
    read_until(reader := open_reader(topic), 2, linger=0)
    saved = reader.position
    kafka.send(topic, [message | {"key": "same"} for message in messages(*range(3, 10))])
    time.sleep(0.2)  # the next message begins a segment, and so lets the others be cleaned
    kafka.send(topic, [messages(10)[0] | {"key": "other"}])
    wait_until(lambda: read_until(open_reader(topic), 10, linger=0) == [9, 10], "compaction")
    assert read_until(resumed := open_reader(topic, saved, "error"), 10) == [9, 10]
    assert (resumed.backlog, resumed.drained(time.monotonic())) == (0, {0})


def test_offsets_are_committed_for_lag_tools_and_never_read_back(kafka, tmp_path):
    topic = kafka.topic()
    url, config = f"kafka://{kafka.address}/{topic}", job({"kafka": {"group.id": topic}})
    kafka.send(topic, messages(*range(1_000)))
    for out in ("first", "afresh"):
        assert watch(url, config, tmp_path / out, has_read(1_000)).read == 1_000
        assert committed(kafka, topic, group=topic) == 1_000


def test_a_commit_during_an_outage_is_made_up_for(kafka):
    topic = kafka.topic()
    url, config = f"kafka://{kafka.address}/{topic}", job({"kafka": {"group.id": topic}})
    with closing(KafkaReader(url, config)) as reader:

        def is_committed(offset):
            reader.acknowledge()
            return committed(kafka, topic, group=topic) == offset

        kafka.send(topic, messages(1))
        read_until(reader, 1, linger=0)
        wait_until(lambda: is_committed(1), "the first commit")
        kafka.send(topic, messages(2))
        read_until(reader, 2, linger=0)
        try:
            kafka.stop()
            reader.acknowledge()
        finally:
            kafka.start()
        wait_until(lambda: is_committed(2), "the commit after the outage")


def test_a_group_that_another_program_is_in_keeps_its_offsets(kafka, caplog):
    topic = kafka.topic()
    kafka.send(topic, messages(1))
    url, config = f"kafka://{kafka.address}/{topic}", job({"kafka": {"group.id": topic}})
    other = Consumer({"bootstrap.servers": kafka.address, "group.id": topic})
    with closing(other):
        other.subscribe([topic])
        wait_until(lambda: other.poll(0.1) or other.assignment(), "the other program")
        with closing(KafkaReader(url, config)) as reader:
            read_until(reader, 1, linger=0)
            reader.acknowledge()
        wait_until(lambda: "Lag tools see old offsets" in caplog.text, "the warning", 10)
        assert committed(kafka, topic, group=topic) < 0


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
