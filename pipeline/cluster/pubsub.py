"""Reading a Pub/Sub subscription on Dataflow, whose watermark follows the publish times."""

import re
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.timestamp import Timestamp

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from ..readers.messages import batch_of_messages

_URL = re.compile(r"pubsub://(?P<project>[\w.:-]+)/(?P<name>[\w.~+%-]+)")


class ReadPubSub(beam.PTransform):
    """The messages at `pubsub://PROJECT/SUBSCRIPTION`, as batches."""

    def __init__(self, url: str, config: Config) -> None:
        super().__init__()
        if not (parts := _URL.fullmatch(url)):
            raise ConfigError("write the input as pubsub://PROJECT/SUBSCRIPTION")
        self.subscription = f"projects/{parts['project']}/subscriptions/{parts['name']}"
        self.gather = GatherMessages(parts["name"], config)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        payloads = begin | "Receive" >> beam.io.ReadFromPubSub(subscription=self.subscription)
        return payloads | "Gather" >> beam.ParDo(self.gather)


class GatherMessages(beam.DoFn):
    """A bundle of JSON payloads to one batch. An element's timestamp is its arrival."""

    def __init__(self, name: str, config: Config) -> None:
        self.name, self.config = name, config

    def start_bundle(self) -> None:
        self.payloads: list[bytes] = []
        self.arrivals: list[int] = []

    def process(self, payload: bytes, stamp: Any = beam.DoFn.TimestampParam) -> None:
        self.payloads.append(payload)
        self.arrivals.append(stamp.micros)

    def finish_bundle(self) -> Iterator[Any]:
        if self.payloads:
            batch = batch_of_messages(
                self.payloads, np.array(self.arrivals), self.config, self.name
            )
            yield GlobalWindows.windowed_value(batch, Timestamp(micros=max(self.arrivals)))
