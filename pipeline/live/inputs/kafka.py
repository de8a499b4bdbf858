"""Reading a Kafka topic of JSON messages. Offsets live in the checkpoint, not in the broker."""

import logging
import math
import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, filterfalse
from operator import itemgetter
from typing import Any, Self

import numpy as np

from ....monitors.config import Config
from ....monitors.errors import ConfigError, SourcesieveError
from ...counting.times import LATEST
from ...readers.batch import Origin
from ...readers.messages import batch_of_messages
from .reader import WAIT_SECONDS, Delivery

log = logging.getLogger("sourcesieve.watch")

ENVIRONMENT_PREFIX = "SOURCESIEVE_KAFKA_"

_URL = re.compile(r"kafka://(?P<brokers>[\w.:,\[\]-]+)/(?P<name>[\w.-]+)/?")
_MAX_MESSAGES = 100_000  # in one batch
_MESSAGES_AT_A_TIME = 500  # stay in the processor's cache, which halves their cost
_REQUEST_SECONDS = 3
_METADATA_SECONDS = 10  # between looks for new partitions
_FROM_THE_END = ("latest", "largest", "end")
_REFUSALS = ("_AUTHENTICATION", "_SSL", "TOPIC_AUTHORIZATION_FAILED")
# Kubernetes sets such variables in every pod if there is a service named sourcesieve-kafka.
_SERVICE_LINK = re.compile(r"_(PORT|SERVICE_HOST)(_|$)")
_DEFAULTS: dict[str, Any] = {
    "group.id": "sourcesieve",  # the client wants one, though nothing is committed under it
    "client.id": "sourcesieve",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,  # the default of a second stalls a replay
    "queued.min.messages": 2 * _MAX_MESSAGES,
}
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "earliest",  # after records expired unread, which the client logs
}


@dataclass(frozen=True)
class Topic:
    brokers: str
    name: str

    @classmethod
    def parse(cls, url: str) -> Self:
        """The URL is not repeated in the error, since it may hold a password."""
        if not (parts := _URL.fullmatch(url)):
            raise ConfigError(
                "write the input as kafka://broker:9092/topic; give a user and a password as "
                f"{ENVIRONMENT_PREFIX}SASL_USERNAME and {ENVIRONMENT_PREFIX}SASL_PASSWORD"
            )
        return cls(parts["brokers"], parts["name"])


def client_settings(topic: Topic, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, under the environment's: SOURCESIEVE_KAFKA_SASL_PASSWORD is `sasl.password`."""
    secrets = {
        name.removeprefix(ENVIRONMENT_PREFIX).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(ENVIRONMENT_PREFIX) and not _SERVICE_LINK.search(name)
    }
    return {**given, **secrets, "bootstrap.servers": topic.brokers}


def client_library() -> Any:
    try:
        import confluent_kafka
    except ImportError:
        raise SourcesieveError("Kafka needs: pip install confluent-kafka") from None
    return confluent_kafka


def connect(kind: Any, settings: dict[str, Any]) -> Any:
    """A `Consumer` or a `Producer`."""
    try:
        return kind(settings, logger=log)
    except client_library().KafkaException as error:
        raise ConfigError(f"the Kafka settings are wrong: {error.args[0].str()}") from None


@dataclass(frozen=True)
class _Messages:
    topic: str
    partitions: np.ndarray
    offsets: np.ndarray
    payloads: Origin

    def places(self, positions: np.ndarray) -> list[str]:
        chosen = zip(self.partitions[positions], self.offsets[positions], strict=True)
        return [f"{self.topic} partition {at} offset {offset}" for at, offset in chosen]

    def texts(self, positions: np.ndarray) -> list[str]:
        return self.payloads.texts(positions)


class KafkaReader:
    """Reads the partitions `p` with `p % share[1] == share[0]`, and waits out broker outages."""

    ended = False

    def __init__(
        self,
        url: str,
        config: Config,
        position: dict[str, Any] | None = None,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self._kafka = client_library()
        self._topic, self._config, self._share = Topic.parse(url), config, share
        self._offsets = {int(partition): offset for partition, offset in (position or {}).items()}
        self.partitions: set[int] = set()
        self._held: set[int] = set()
        self._flowing: set[int] = set()  # had messages in the last read, and reached their end
        self._looked = self._troubled = -math.inf
        self._refusal = ""
        settings = _DEFAULTS | client_settings(self._topic, config.live.kafka)
        self._skip_old = not position and settings.get("auto.offset.reset") in _FROM_THE_END
        callbacks = {"error_cb": self._note}
        self._consumer = connect(self._kafka.Consumer, settings | _FIXED | callbacks)

    @property
    def position(self) -> dict[str, Any]:
        return {str(partition): offset for partition, offset in self._offsets.items()}

    @property
    def backlog(self) -> int:
        ends = {
            named.partition: self._consumer.get_watermark_offsets(named, cached=True)[1]
            for named in self._named(self.partitions)
        }
        return sum(max(0, end - max(0, self._offsets[at])) for at, end in ends.items())

    def read(self) -> list[Delivery]:
        if not self.partitions or time.monotonic() - self._looked > _METADATA_SECONDS:
            self._find_partitions()
        payloads, labels, events = self._consume()
        deliveries = [self._deliver(payloads, *np.hstack(labels))] if payloads else []
        self._flowing.clear()
        for event in events:
            if event.error().code() != self._kafka.KafkaError._PARTITION_EOF:
                self._note(event.error())
            else:  # this also steps over the markers that end transactions
                at = event.partition()
                self._offsets[at] = max(self._offsets[at], event.offset())
                self._flowing.add(at)
        if self._refusal:
            raise SourcesieveError(f"Kafka refused to serve {self._topic.name}: {self._refusal}")
        return deliveries

    def drained(self, since: float) -> Collection[int]:
        """The brokers are asked, so that an outage never passes for a quiet stream."""
        ends = self._ends(self.partitions)
        if self._troubled >= since:
            return ()
        return self._flowing | {at for at, end in ends.items() if self._offsets[at] >= end}

    def hold_back(self, partitions: Collection[int]) -> None:
        if (wanted := set(partitions) & self.partitions) != self._held:
            self._consumer.pause(self._named(wanted - self._held))
            self._consumer.resume(self._named(self._held - wanted))
            self._held = wanted

    def close(self) -> None:
        self._consumer.close()

    def _consume(self) -> tuple[list[bytes], list[np.ndarray], list[Any]]:
        """The payloads; their partitions, offsets and timestamps; and the client's events."""
        get, deadline = self._kafka.Message, time.monotonic() + WAIT_SECONDS
        payloads: list[bytes] = []
        labels: list[np.ndarray] = []
        events: list[Any] = []
        while len(payloads) < _MAX_MESSAGES and (left := deadline - time.monotonic()) > 0:
            messages = self._consumer.consume(_MESSAGES_AT_A_TIME, left)
            if any(map(get.error, messages)):
                events += filter(get.error, messages)
                messages = list(filterfalse(get.error, messages))
            payloads += [message.value() or b"" for message in messages]
            stamps = map(itemgetter(1), map(get.timestamp, messages))
            numbers = chain(map(get.partition, messages), map(get.offset, messages), stamps)
            labels.append(np.fromiter(numbers, np.int64, 3 * len(messages)).reshape(3, -1))
        return payloads, labels, events

    def _deliver(self, payloads: list[bytes], *labels: np.ndarray) -> Delivery:
        partitions, offsets, stamps = labels
        last = np.full(partitions.max() + 1, -1)
        np.maximum.at(last, partitions, offsets)
        self._offsets |= {at: offset + 1 for at, offset in enumerate(last.tolist()) if offset >= 0}
        micros = np.minimum(stamps, LATEST // 1_000) * 1_000
        batch = batch_of_messages(payloads, micros, self._config, self._topic.name)
        batch = replace(
            batch, origin=_Messages(self._topic.name, partitions, offsets, batch.origin)
        )
        return Delivery(batch, partitions[batch.positions], batch.arrivals)

    def _find_partitions(self) -> None:
        self._looked = time.monotonic()
        try:
            found = self._consumer.list_topics(self._topic.name, _REQUEST_SECONDS)
        except self._kafka.KafkaException as error:
            self._note(error.args[0])
            return
        topic = found.topics[self._topic.name]
        if topic.error:
            self._note(topic.error)
        mine, of = self._share
        new = {at for at in topic.partitions if at % of == mine} - self.partitions
        starts = dict.fromkeys(new, self._kafka.OFFSET_BEGINNING)
        if self._skip_old and len(starts := self._ends(new)) < len(new):
            return
        if new:
            self._skip_old = False
            self._offsets = starts | self._offsets
            self.partitions |= new
            self._consumer.incremental_assign(self._at({at: self._offsets[at] for at in new}))

    def _ends(self, partitions: Collection[int]) -> dict[int, int]:
        """The offset after the last message, for those partitions whose broker answers."""
        if not (asked := self._at(dict.fromkeys(partitions, self._kafka.OFFSET_END))):
            return {}
        try:
            answers = self._consumer.offsets_for_times(asked, _REQUEST_SECONDS)
        except self._kafka.KafkaException as error:
            self._note(error.args[0])
            return {}
        return {end.partition: end.offset for end in answers if not end.error and end.offset >= 0}

    def _named(self, partitions: Iterable[int]) -> list[Any]:
        return [self._kafka.TopicPartition(self._topic.name, at) for at in partitions]

    def _at(self, offsets: Mapping[int, int]) -> list[Any]:
        return [self._kafka.TopicPartition(self._topic.name, *at) for at in offsets.items()]

    def _note(self, error: Any) -> None:
        """The client retries by itself. Only a refusal at the start is taken as final."""
        if error.fatal() or (error.name() in _REFUSALS and not self.partitions):
            self._refusal = error.str()
        elif time.monotonic() - self._troubled > _METADATA_SECONDS:
            log.warning(f"Waiting for {self._topic.name} on {self._topic.brokers}: {error.str()}")
        self._troubled = time.monotonic()
