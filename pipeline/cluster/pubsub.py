"""Reading a Pub/Sub subscription on Dataflow, whose watermark follows the publish times."""

import re
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from ..live.inputs.messages import MAX_BATCH_BYTES, parse_messages
from ..readers.batch import Batch

_URL = re.compile(r"pubsub://(?P<project>[\w.:-]+)/(?P<name>[\w.~+%-]+)")
_MESSAGE_OVERHEAD_BYTES = 100

_Message = tuple[bytes, int]  # a payload, and its arrival in microseconds


class ReadPubSub(beam.PTransform):
    """The messages at `pubsub://PROJECT/SUBSCRIPTION`, as batches."""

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
    """JSON payloads to batches. An element's timestamp is its arrival."""

    def __init__(self, name: str, config: Config) -> None:
        super().__init__()
        self.name, self.config = name, config

    def expand(self, payloads: beam.PCollection) -> beam.PCollection:
        return (
            payloads
            | "Stamp" >> beam.Map(_stamp)
            | beam.BatchElements(MAX_BATCH_BYTES, MAX_BATCH_BYTES, element_size_fn=_size)
            | "Parse" >> beam.Map(_parse, self.name, self.config).with_output_types(Batch)
        )


def _stamp(payload: bytes, stamp: Any = beam.DoFn.TimestampParam) -> _Message:
    return payload, stamp.micros


def _size(message: _Message) -> int:
    return len(message[0]) + _MESSAGE_OVERHEAD_BYTES


def _parse(messages: list[_Message], name: str, config: Config) -> Any:
    payloads, arrivals = zip(*messages, strict=True)
    batch = parse_messages(list(payloads), np.array(arrivals), config, name)
    return TimestampedValue(batch, Timestamp(micros=max(arrivals)))
