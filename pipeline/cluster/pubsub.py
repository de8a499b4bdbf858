"""Reading a Pub/Sub subscription on Dataflow, whose watermark follows the publish times."""

import math
import random
import re
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import FixedWindows, GlobalWindows

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from ..io.batch import Batch
from ..live.inputs.messages import MAX_PARSED_BYTES, parse_messages

_URL = re.compile(r"pubsub://(?P<project>[\w.:-]+)/(?P<name>[\w.~+%-]+)")
_MESSAGE_OVERHEAD_BYTES = 100
_MAX_WAIT_SECONDS, _SHARDS = 10, 32  # so a thin stream makes about three record batches a second

_Message = tuple[bytes, int]  # a payload, and its arrival in microseconds


class ReadPubSub(beam.PTransform):
    """The messages at `pubsub://PROJECT/SUBSCRIPTION`, as record batches."""

    def __init__(self, url: str, config: Config) -> None:
        super().__init__()
        if not (parts := _URL.fullmatch(url)):
            raise ConfigError("write the input as pubsub://PROJECT/SUBSCRIPTION")
        self.subscription = f"projects/{parts['project']}/subscriptions/{parts['name']}"
        self.parse = ParseMessages(parts["name"], config)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        payloads = begin | "Receive" >> beam.io.ReadFromPubSub(subscription=self.subscription)
        return payloads | self.parse


class ParseMessages(beam.PTransform):
    """JSON payloads to record batches. An element's timestamp is its arrival.

    A streaming bundle often holds one message, and a record batch costs milliseconds. So the runner
    gathers the messages of a few seconds. No window closes within those seconds, and so none closes
    while one of its messages waits. Beam's own batching across bundles does not promise that.
    """

    def __init__(self, name: str, config: Config) -> None:
        super().__init__()
        self.name, self.config = name, config

    def expand(self, payloads: beam.PCollection) -> beam.PCollection:
        config, lateness = self.config, self.config.live.lateness
        seconds = math.gcd(config.time_slice, _MAX_WAIT_SECONDS)
        waits = FixedWindows(seconds, offset=lateness % seconds)
        return (
            payloads
            | "Stamp" >> beam.Map(_stamp).with_output_types(tuple[int, _Message])
            | "Wait" >> beam.WindowInto(waits, allowed_lateness=config.length + lateness)
            | "Gather" >> beam.GroupByKey()
            | "Parse" >> beam.FlatMap(_parse, self.name, config).with_output_types(Batch)
            | "Unwindow" >> beam.WindowInto(GlobalWindows())
        )


def _stamp(payload: bytes, timestamp: Any = beam.DoFn.TimestampParam) -> tuple[int, _Message]:
    return random.randrange(_SHARDS), (payload, timestamp.micros)


def _parse(shard: tuple[int, Iterable[_Message]], name: str, config: Config) -> Iterator[Batch]:
    for messages in _by_size(shard[1]):
        payloads, arrivals = zip(*messages, strict=True)
        yield parse_messages(list(payloads), np.array(arrivals), config, name)


def _by_size(messages: Iterable[_Message]) -> Iterator[list[_Message]]:
    gathered, size = [], 0
    for message in messages:
        gathered.append(message)
        if (size := size + len(message[0]) + _MESSAGE_OVERHEAD_BYTES) >= MAX_PARSED_BYTES:
            yield gathered
            gathered, size = [], 0
    if gathered:
        yield gathered
