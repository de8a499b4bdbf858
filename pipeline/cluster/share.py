"""Some of a topic's partitions, read by a worker that does not see the others."""

import statistics
import time
from typing import Any

from ...monitors.config import Config
from ...monitors.errors import SourcesieveError
from ..counting.lateness import last_window_end
from ..counting.times import SECOND
from ..live.clock import Clock
from ..live.inputs.kafka import KafkaReader, Topic, client_library, client_settings, connect
from ..live.stream import Stream
from ..readers.batch import Batch

State = tuple[dict[str, Any], dict[int, Clock]]
"""Offsets and clocks."""

_REQUEST_SECONDS = 30
_FEW_SOURCES = 4  # in a partition, for its clock to be taken for stuck


class Share:
    """The partitions `p` with `p % which[1] == which[0]`, also those that are added later."""

    def __init__(
        self, url: str, config: Config, which: tuple[int, int], state: State | None = None
    ) -> None:
        position, clocks = state or (None, None)
        self._url, self._config = url, config
        self._reader = KafkaReader(url, config, position, which)
        self._stream = Stream(self._reader, config, clocks)
        self._looked = time.monotonic()
        self._newest: dict[int, int] = {}  # each partition's stamp when last looked at

    @property
    def state(self) -> State:
        return self._reader.position, self._stream.clocks

    @property
    def watermark(self) -> int:
        return self._stream.watermark

    @property
    def backlog(self) -> int:
        return self._reader.backlog

    def poll(self) -> list[Batch]:
        batches = self._stream.poll()
        if time.monotonic() - self._looked >= self._config.live.idle:
            self._follow_the_topic()
            self._looked = time.monotonic()
        return batches

    def close(self) -> None:
        self._reader.close()

    def _follow_the_topic(self) -> None:
        """Locally, a partition that is quiet or stuck follows the clocks of the others.

        Here their newest stamps stand for those. Following only stops this share from holding the
        job's watermark, which the other shares still set.
        """
        clocks = self._stream.clocks
        quiet = self._stream.quiet == clocks.keys()
        if not quiet and any(len(clock.sources) > _FEW_SOURCES for clock in clocks.values()):
            return
        try:
            ends = ask_brokers(self._url, self._config, "max_timestamp")
        except SourcesieveError:  # the reader reports the outage, and waits for its end
            return
        before = self._newest
        self._newest = {at: 1_000 * end.timestamp for at, end in ends.items() if end.timestamp >= 0}
        others = [stamp for at, stamp in before.items() if at not in clocks]
        caught_up = clocks.keys() <= set(self._reader.drained(self._looked))
        if not (caught_up and (self._newest if quiet else others)):
            return
        newest = max(self._newest.values())
        if not quiet:  # a few sources may all lie about the time
            reached = statistics.median_low(others) // SECOND
        elif newest == max(before.values(), default=None):  # so the last windows may close
            reached = last_window_end(newest, self._config) + self._config.live.lateness
        else:
            reached = newest // SECOND
        for clock in clocks.values():
            clock.move_to(min(reached, int(time.time())), self._config)


def ask_brokers(url: str, config: Config, which: str) -> dict[int, Any]:
    """For each partition, the offset and timestamp of its `earliest` or `max_timestamp` message."""
    kafka, topic = client_library(), Topic.parse(url)
    from confluent_kafka.admin import AdminClient, OffsetSpec

    admin = connect(AdminClient, client_settings(topic, config.live.kafka))
    try:
        found = admin.list_topics(topic.name, _REQUEST_SECONDS).topics[topic.name]
        if found.error:
            raise kafka.KafkaException(found.error)
        spec = getattr(OffsetSpec, which)()
        asked = {kafka.TopicPartition(topic.name, at): spec for at in found.partitions}
        answers = admin.list_offsets(asked, request_timeout=_REQUEST_SECONDS)
        return {named.partition: answer.result() for named, answer in answers.items()}
    except kafka.KafkaException as error:
        cause = error.args[0].str()
        raise SourcesieveError(f"cannot read {topic.name} on {topic.brokers}: {cause}") from None
