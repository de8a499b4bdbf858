import json
import time
from contextlib import closing
from decimal import Decimal

import numpy as np
import pytest

from sourcesieve.monitors.errors import ConfigError, SourcesieveError
from sourcesieve.pipeline.live.inputs.brokers import schema_registry
from sourcesieve.pipeline.live.inputs.kafka import KafkaReader
from sourcesieve.pipeline.live.inputs.messages import parse_messages
from sourcesieve.pipeline.records.interpret import interpret
from sourcesieve.pipeline.records.times import SECOND
from tests.pipeline.live.inputs.mock_broker import Broker
from tests.pipeline.live.schemas import StandInRegistry, click_schema, framed
from tests.pipeline.live.streams import START, click, clicks, has_read, job, watch


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield (stand_in := StandInRegistry())
    stand_in.stop()


def parsed(payloads, registry, config=None):
    decoders = schema_registry({"schema.registry.url": registry.url}).decoders(payloads)
    arrivals = np.full(len(payloads), START * SECOND)
    return parse_messages(payloads, arrivals, config or job(), "t", decoders)


def test_a_batch_may_mix_schemas_and_plain_json(registry):
    old, new = (registry.avro_writer(click_schema(**more)) for more in ({}, {"ip": "bytes"}))
    as_json = json.dumps(click("c", START), indent=1).encode()
    payloads = [old(click("a", START)), new(click("b", START, ip=b"\n\xff")), as_json]
    payloads.append(framed(registry.register({}, schemaType="JSON"), as_json))
    records = interpret(parsed(payloads, registry), job())
    assert records.source.to_pylist() == [*"abcc"]
    assert (records.used.all(), set(records.times)) == (True, {START * SECOND})


def test_avros_logical_types_keep_their_meaning(registry):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 9}
    write = registry.avro_writer(click_schema(publisher=price, price=price))
    config = job(values=[{"name": "price", "kind": "number"}])
    batch = parsed([write(click(Decimal(0), START, price=Decimal("1.392")))], registry, config)
    [row] = batch.fields.to_pylist()
    assert (row["publisher"], row["price"]) == (b"0", b"1.392")


def test_a_schema_may_refer_to_another(registry):
    country = {"type": "enum", "name": "Country", "symbols": ["DE", "US"]}
    body = registry.avro_writer(click_schema(country=country))(click("a", START))[5:]
    version = {"subject": "c", "version": 1}
    registry.answers["/subjects/c/versions/1"] = {"schema": json.dumps(country), "id": 9, **version}
    references = [{"name": "Country", **version}]
    number = registry.register(click_schema(country="Country"), references=references)
    assert parsed([framed(number, body)], registry).fields["country"].to_pylist() == [b"US"]


def test_a_message_that_cannot_be_decoded_is_rejected_alone(registry):
    good = registry.avro_writer(click_schema())(click("a", START))
    protobuf = registry.register("message Click {}", schemaType="PROTOBUF")
    payloads = [good[:-2], good + b"x", framed(99, b""), framed(protobuf, b"\0"), b"\0", good]
    batch = parsed(payloads, registry)
    assert {reason: at.tolist() for reason, at in batch.malformed.items() if len(at)} == {
        "does not fit its schema": [0, 1],
        "schema is not in the registry": [2],
        "schema is not Avro or JSON": [3],
        "not a JSON object": [4],
    }
    assert batch.positions.tolist() == [5]


def test_framed_json_needs_no_registry_and_avro_asks_for_one(registry, tmp_path):
    broker, records = Broker(), clicks(1_000, 1)
    timestamps, write = [record["time"] for record in records], registry.avro_writer(click_schema())
    broker.send("json", 0, [framed(10, json.dumps(r).encode()) for r in records], timestamps)
    broker.send("avro", 0, list(map(write, records)), timestamps)
    assert watch(broker.url("json"), job(), tmp_path / "json", has_read(1_000)).used == 1_000
    with pytest.raises(ConfigError, match=r"schema\.registry\.url"):
        watch(broker.url("avro"), job(), tmp_path / "avro", has_read(1_000))


@pytest.mark.parametrize("failure", [404, 503])
def test_messages_wait_for_a_registry_that_fails(registry, failure, caplog):
    broker, registry.failure = Broker(), failure
    broker.send("t", 0, [registry.avro_writer(click_schema())(click("a", START))], [START])
    config = job({"kafka": {"schema.registry.url": registry.url}})
    with closing(KafkaReader(broker.url("t"), config)) as reader:
        while len(registry.asked) < 2:
            assert not reader.read()
        assert (reader.position["0"] <= 0, reader.backlog) == (True, 1)
        assert not reader.drained(time.monotonic())
        registry.failure = None
        [delivery] = reader.read()
        assert delivery.record_batch.fields["publisher"].to_pylist() == [b"a"]
        assert reader.position["0"] == 1
    assert "Waiting for the schema registry" in caplog.text


def test_a_refused_password_ends_the_run_and_is_not_shown(registry, monkeypatch):
    monkeypatch.setenv("SOURCESIEVE_KAFKA_SCHEMA_REGISTRY_BASIC_AUTH_USER_INFO", "me:hunter2")
    registry.failure = 401
    with pytest.raises(SourcesieveError, match="registry refused") as refusal:
        parsed([framed(1, b"")], registry)
    assert (registry.asked, "hunter2" in str(refusal.value)) == (["Basic bWU6aHVudGVyMg=="], False)
