"""Dataflow's limit on a value. The limit and the product's own sizes are shrunk by one factor."""

import json
import random
from collections import Counter
from contextlib import closing

import apache_beam as beam
import pytest
from apache_beam.pipeline import PipelineVisitor
from apache_beam.runners.direct.direct_userstate import DirectRuntimeState
from apache_beam.transforms.userstate import is_stateful_dofn

from sourcesieve.monitors.store import Store
from sourcesieve.pipeline.cluster import assignment, pubsub
from sourcesieve.pipeline.cluster.job import build_watch
from sourcesieve.pipeline.cluster.kafka import Position
from sourcesieve.pipeline.io import dead_letters
from sourcesieve.pipeline.transforms import merge, pieces, segments, write
from tests.pipeline.cluster.scripts import START, Script, config
from tests.pipeline.live.inputs.mock_broker import Broker

SHRINK = 1_000
LIMIT = 80_000_000 // SHRINK
SOURCES = 300

largest = Counter()  # a global, because Beam copies what a step's function encloses


@pytest.fixture(autouse=True)
def _shrunk(monkeypatch):
    sizes = {pieces: "PIECE_BYTES", write: "_PIECE_BYTES", dead_letters: "FILE_BYTES"}
    for module, name in (sizes | {assignment: "MAX_VOTE_BYTES"}).items():
        monkeypatch.setattr(module, name, getattr(module, name) // SHRINK)
    for module, name in {pubsub: "_SHARDS", merge: "SHARDS", segments: "BUCKETS"}.items():
        monkeypatch.setattr(module, name, 1)
    largest.clear()


def long_names(count):
    """They do not compress, so whatever holds them all is over the limit."""
    return [random.Random(n).randbytes(450).hex() for n in range(count)]


class Shuffled(PipelineVisitor):
    """The collections that leave a worker. A runner combines before it shuffles."""

    def __init__(self):
        self.inputs = {}

    def enter_composite_transform(self, step):
        assert not isinstance(step.transform, beam.CombinePerKey), step.full_label
        self.visit_transform(step)

    def visit_transform(self, step):
        stateful = isinstance(step.transform, beam.ParDo) and is_stateful_dofn(step.transform.fn)
        if stateful or isinstance(step.transform, beam.GroupByKey):
            self.inputs[step.full_label] = step.inputs[0]


def measure(name, encoded):
    largest[name] = max(largest[name], len(encoded))
    return encoded


def test_no_element_or_state_cell_of_a_stream_is_over_the_limit(tmp_path, monkeypatch):
    kinds = {"item": "id", "stars": "number"}
    values = [{"name": name, "kind": kind} for name, kind in kinds.items()]
    store = Store.create(tmp_path, config(values=values, context="item", segment="site"), False)
    script, names, chance = Script(), long_names(SOURCES), random.Random(0)
    for second in (5, 65):
        fields = [
            {"who": who, "item": item, "stars": chance.randrange(5), "at": START + second}
            for who in names
            for item in chance.sample(names, 5)
        ]
        script.at(second, raw=[json.dumps(f | {"site": "a"}).encode() for f in fields])
        script.at(second + 1, raw=[name.encode() for name in names])  # dead letters
    encode, steps = DirectRuntimeState._encode, Shuffled()
    monkeypatch.setattr(
        DirectRuntimeState, "_encode", lambda s, v: measure(s._state_spec.name, encode(s, v))
    )

    def build(payloads):
        build_watch(payloads | pubsub.ParseMessages("messages", store.config), store, "job")
        payloads.pipeline.visit(steps)
        for name, elements in steps.inputs.items():
            coder = beam.coders.registry.get_coder(elements.element_type)
            size = beam.Map(lambda element, n=name, c=coder: measure(n, c.encode(element)))
            _ = elements | f"Measure {name}" >> size

    script.play(build)
    assert [store.summaries(w)[0].sources for w in store.windows()] == [SOURCES, SOURCES]
    assert store.ledger("job").used == 2 * 5 * SOURCES
    assert largest.keys() > steps.inputs.keys()
    assert {name: size for name, size in largest.items() if size > LIMIT} == {}


def test_a_readers_restriction_is_not_over_the_limit():
    broker, read = Broker(), 0
    broker.send("clicks", 0, [{"who": who, "at": START} for who in long_names(300)], [START] * 300)
    reading = assignment.PartitionAssignment(broker.url("clicks"), config(), (0, 1))
    with closing(reading):
        while read < 300 and not reading.may_rest:
            read += sum(batch.read for batch in reading.read())
            measure("restriction", beam.coders.PickleCoder().encode(Position(reading.state)))
    assert read == 300
    assert LIMIT / 10 < largest["restriction"] < LIMIT
