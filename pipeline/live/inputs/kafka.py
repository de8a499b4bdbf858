"""Reading a Kafka topic. The checkpoint holds the offsets; those in the broker only show lag."""

import logging
import math
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import filterfalse
from typing import Any

import numpy as np

from ....monitors.config import Config
from ....monitors.errors import SourcesieveError
from ...records.times import LATEST
from .brokers import (
    Brokers,
    Topic,
    client_library,
    client_settings,
    connect,
    end_of_unreadable,
    schema_registry,
)
from .commits import Committer
from .consuming import MAX_MESSAGES, Consumed, consume, run_ends
from .messages import parse_messages, unreadable_batch
from .reader import WAIT_SECONDS, Delivery, Reader
from .registry import UnavailableError

log = logging.getLogger("sourcesieve.watch")

FROM_THE_END = ("latest", "largest", "end")  # values of auto.offset.reset

_REQUEST_SECONDS = 3
_METADATA_SECONDS = 10  # between looks for new partitions, and between warnings
_REFUSALS = ("_AUTHENTICATION", "_SSL", "TOPIC_AUTHORIZATION_FAILED")
_DEFAULTS: dict[str, Any] = {
    "group.id": "sourcesieve",
    "auto.offset.reset": "earliest",
    "client.id": "sourcesieve",
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,  # the default of a second stalls a replay
    "queued.min.messages": 2 * MAX_MESSAGES,
}
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
}


class KafkaReader(Reader):
    """Reads the partitions `p` with `p % assigned[1] == assigned[0]`, and waits out outages."""

    partitions: set[int]

    def __init__(
        self,
        url: str,
        config: Config,
        position: dict[str, Any] | None = None,
        assigned: tuple[int, int] = (0, 1),
    ) -> None:
        self._kafka, self._topic = client_library(), Topic.parse(url)
        self._config, self._assigned = config, assigned
        saved = dict(position or {})
        self._topic_id: str | None = saved.pop("topic", None)
        self._epochs = {int(at): epoch for at, epoch in saved.pop("epochs", {}).items()}
        self._offsets = {int(at): offset for at, offset in saved.items()}
        self.partitions = set()
        self._held: set[int] = set()
        self._flowing: set[int] = set()  # had messages in the last read, and reached their end
        self._looked = self._warned = -math.inf
        self.cut_off = -math.inf
        """The last monotonic time at which messages were out of reach."""
        self._refusal = ""
        self._registry = schema_registry(config.live.kafka)
        self._waiting: Consumed | None = None  # for the registry; `position` is still before them
        settings = _DEFAULTS | client_settings(self._topic, config.live.kafka)
        self._skip_old = not saved and settings.get("auto.offset.reset") in FROM_THE_END
        self._settings = settings | _FIXED
        self._consumer = connect(self._kafka.Consumer, self._settings | {"error_cb": self._note})
        self.brokers = Brokers(self._topic, config.live.kafka, _REQUEST_SECONDS)
        self._committer = Committer(self._topic.name, self._settings)

    @property
    def position(self) -> dict[str, Any]:
        offsets = {str(at): offset for at, offset in self._offsets.items()}
        epochs = {str(at): epoch for at, epoch in self._epochs.items()}
        return {"topic": self._topic_id, "epochs": epochs, **offsets}

    @property
    def backlog(self) -> int:
        return sum(map(self._unread, self.partitions))

    def read(self) -> list[Delivery]:
        if not self.partitions or time.monotonic() - self._looked > _METADATA_SECONDS:
            self._find_partitions()
        self._waiting = self._waiting or consume(self._consumer)
        payloads, labels, epochs, events, size = self._waiting
        try:
            decoders = self._registry.decoders(payloads) if self._registry else None
        except UnavailableError as error:
            self._warn(f"Waiting for the schema registry: {error}")
            self.behind, self.cut_off = False, time.monotonic()
            time.sleep(WAIT_SECONDS)
            return []
        self._waiting = None
        partitions, offsets, timestamps = labels
        reached = self._advance(partitions, offsets)
        self._epochs |= epochs
        self._flowing.clear()
        skipped: list[Delivery] = []
        for event in events:
            if event.error().code() == self._kafka.KafkaError._PARTITION_EOF:
                at = event.partition()  # its offset also steps over the markers of transactions
                self._move(at, max(reached.get(at, 0), event.offset()))
                self._flowing.add(at)
            elif event.error().code() == self._kafka.KafkaError._BAD_COMPRESSION:
                skipped += self._skip_unreadable(event)
            elif event.error().code() == self._kafka.KafkaError._AUTO_OFFSET_RESET:
                raise SourcesieveError(
                    f"{self._topic.name} partition {event.partition()} no longer goes on where it "
                    f"was left, and auto.offset.reset is error: {event.error().str()}"
                )
            else:
                self._note(event.error())
        if self._refusal:
            raise SourcesieveError(f"Kafka refused to serve {self._topic.name}: {self._refusal}")
        unfinished = self.partitions - self._flowing
        self.behind = bool(payloads) and any(map(self._unread, unfinished))
        if not payloads:
            return skipped
        micros, name = np.clip(timestamps, 0, LATEST // 1_000) * 1_000, self._topic.name
        places = {"partition": partitions, "offset": offsets}
        parsed = parse_messages(payloads, micros, self._config, name, decoders, **places)
        return [Delivery(parsed, size, partitions[parsed.positions], parsed.arrivals), *skipped]

    def drained(self, since: float) -> Collection[int]:
        """The brokers are asked, so that an outage never passes for a quiet stream.

        Nor does an open transaction, which hides the messages after its start from `_ends`.
        """
        ends = self._ends(self.partitions)
        if self.cut_off >= since or self._waiting:
            return ()
        at_end = {at for at, end in ends.items() if max(0, self._offsets[at]) >= end}
        return self._flowing | set(filterfalse(self._unread, at_end))

    def hold_back(self, partitions: Collection[int]) -> None:
        if (wanted := set(partitions) & self.partitions) != self._held:
            self._consumer.pause(self._named(wanted - self._held))
            self._consumer.resume(self._named(self._held - wanted))
            self._held = wanted

    def acknowledge(self) -> None:
        self._committer.commit({at: offset for at, offset in self._offsets.items() if offset >= 0})

    def close(self) -> None:
        self._consumer.close()
        self._committer.close(_REQUEST_SECONDS)

    def _advance(self, partitions: np.ndarray, offsets: np.ndarray) -> dict[int, int]:
        """Move past these messages, and give the new offsets of their partitions."""
        reached, first = {}, 0
        for last in run_ends(partitions):
            self._move(at := int(partitions[last]), int(offsets[first]))
            reached[at] = self._offsets[at] = int(offsets[last]) + 1
            first = last + 1
        return reached

    def _move(self, partition: int, offset: int) -> None:
        """The client goes back by itself, and in silence, to where a log was truncated."""
        if offset < self._offsets[partition]:
            log.warning(
                f"{self._topic.name} partition {partition} lost messages that were read, and they "
                f"stay counted; going back from offset {self._offsets[partition]} to {offset}"
            )
            self._epochs.pop(partition, None)
        self._offsets[partition] = offset

    def _skip_unreadable(self, failure: Any) -> list[Delivery]:
        with suppress(TimeoutError, self._kafka.KafkaException):  # the failure will come again
            at = failure.partition()
            end = end_of_unreadable(self._settings, failure, _REQUEST_SECONDS)
            if end > self._offsets[at]:
                self._consumer.seek(*self._at({at: end}))
                self._offsets[at], self._epochs[at] = end, None
                name, offsets = self._topic.name, range(failure.offset(), end)
                log.warning(f"Skipped an unreadable batch in {name} partition {at}")
                return [Delivery(unreadable_batch(self._config, name, at, offsets), 0)]
        return []

    def _find_partitions(self) -> None:
        self._looked = time.monotonic()
        try:
            found = self.brokers.partitions()
            self._check_topic_id()
        except self._kafka.KafkaException as error:
            self._note(error.args[0])
            return
        mine, of = self._assigned
        new = {at for at in found if at % of == mine} - self.partitions
        starts = dict.fromkeys(new, self._kafka.OFFSET_BEGINNING)
        if self._skip_old and len(starts := self._ends(new)) < len(new):
            return
        if new:
            self._skip_old = False
            self._offsets = starts | self._offsets
            self.partitions |= new
            self._consumer.incremental_assign(self._at({at: self._offsets[at] for at in new}))
            for at in new:
                self._check_for_truncation(at)

    def _check_for_truncation(self, partition: int) -> None:
        """The client asks the leader where an epoch ended after a seek, but not after an assign."""
        if (epoch := self._epochs.get(partition)) is not None:
            place = self._topic.name, partition, self._offsets[partition]
            self._consumer.seek(self._kafka.TopicPartition(*place, leader_epoch=epoch))

    def _check_topic_id(self) -> None:
        """A running client follows a topic that is made again. Saved offsets would not."""
        answer = self.brokers.describe()
        resuming = self._topic_id and not self.partitions
        if resuming and str(answer.result().topic_id) != self._topic_id:
            log.warning(f"{self._topic.name} was deleted and made again; reading it from its start")
            self._offsets, self._epochs = {}, {}
        answer.add_done_callback(self._keep_topic_id)  # not waited for: some brokers give none

    def _keep_topic_id(self, answer: Future) -> None:
        if not answer.exception():
            self._topic_id = str(answer.result().topic_id)

    def _ends(self, partitions: Collection[int]) -> dict[int, int]:
        """The offset after the last readable message, for the partitions whose broker answers."""
        if not (asked := self._at(dict.fromkeys(partitions, self._kafka.OFFSET_END))):
            return {}
        try:
            answers = self._consumer.offsets_for_times(asked, _REQUEST_SECONDS)
        except self._kafka.KafkaException as error:
            self._note(error.args[0])
            answers = []
        ends = {end.partition: end.offset for end in answers if not end.error and end.offset >= 0}
        if len(ends) < len(asked):
            self.cut_off = time.monotonic()
        return ends

    def _unread(self, partition: int) -> int:
        """By the last fetch. Offsets that compaction or transactions left empty count too."""
        first, end = self._consumer.get_watermark_offsets(*self._named([partition]), cached=True)
        return max(0, end - max(0, first, self._offsets[partition]))

    def _named(self, partitions: Iterable[int]) -> list[Any]:
        return [self._kafka.TopicPartition(self._topic.name, at) for at in partitions]

    def _at(self, offsets: Mapping[int, int]) -> list[Any]:
        return [self._kafka.TopicPartition(self._topic.name, *at) for at in offsets.items()]

    def _note(self, error: Any) -> None:
        """The client retries by itself. Only a refusal at the start is taken as final."""
        if error.fatal() or (error.name() in _REFUSALS and not self.partitions):
            self._refusal = error.str()
        else:
            self._warn(f"Waiting for {self._topic.name} on {self._topic.brokers}: {error.str()}")
        if error.code() == self._kafka.KafkaError._ALL_BROKERS_DOWN:
            self.cut_off = time.monotonic()

    def _warn(self, message: str) -> None:
        if time.monotonic() - self._warned > _METADATA_SECONDS:
            log.warning(message)
            self._warned = time.monotonic()
