"""Some of a topic's partitions, read by a worker that does not see the others."""

import time
from typing import Any

from ...monitors.config import Config
from ...monitors.errors import SourcesieveError
from ..lateness import last_window_end
from ..live.clock import Clock
from ..live.feed import Feed
from ..live.kafka import KafkaReader, Topic, client_library, client_settings, connect
from ..readers.batch import Batch
from ..times import SECOND

State = tuple[dict[str, Any], dict[int, Clock]]
"""Offsets and clocks."""

_REQUEST_SECONDS = 30


class Share:
    """The partitions `p` with `p % which[1] == which[0]`, also those that are added later."""

    def __init__(
        self, url: str, config: Config, which: tuple[int, int], state: State | None = None
    ) -> None:
        position, clocks = state or (None, None)
        self._url, self._config = url, config
        self._reader = KafkaReader(url, config, position, which)
        self._feed = Feed(self._reader, config, clocks)
        self._looked, self._newest = time.monotonic(), -1

    @property
    def state(self) -> State:
        return self._reader.position, self._feed.clocks

    @property
    def watermark(self) -> int:
        return self._feed.watermark

    @property
    def backlog(self) -> int:
        return self._reader.backlog

    def poll(self) -> list[Batch]:
        batches = self._feed.poll()
        all_quiet = self._feed.quiet and self._feed.quiet == self._reader.partitions
        if all_quiet and time.monotonic() - self._looked >= self._config.live.idle:
            self._follow_the_topic()
        return batches

    def close(self) -> None:
        self._reader.close()

    def _follow_the_topic(self) -> None:
        """Locally a quiet partition follows the others. Here their newest stamp stands for them.

        That only stops this share from holding the job's watermark, which the others still set.
        """
        before, self._looked = self._newest, time.monotonic()
        try:
            ends = ask_brokers(self._url, self._config, "max_timestamp").values()
        except SourcesieveError:  # the reader reports the outage, and waits for its end
            return
        self._newest = 1_000 * max(end.timestamp for end in ends)
        reached = self._newest // SECOND
        if self._newest == before:  # the whole topic is quiet, so its last windows close
            reached = last_window_end(self._newest, self._config) + self._config.live.lateness
        if self._newest >= 0 and not self._reader.backlog:
            for clock in self._feed.clocks.values():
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
