"""Some of a topic's partitions, read by a worker that does not see the others."""

import pickle
import statistics
import time

from ...monitors.config import Config
from ..counting.lateness import last_window_end
from ..counting.times import SECOND
from ..live.inputs.brokers import client_library
from ..live.inputs.kafka import KafkaReader
from ..live.stream import Stream
from ..readers.batch import Batch

_FEW_SOURCES = 4  # in a partition, for its clock to be taken for stuck
_CONNECTING_SECONDS = 5


class Share:
    """The partitions `p` with `p % which[1] == which[0]`, also those that are added later."""

    def __init__(
        self, url: str, config: Config, which: tuple[int, int], state: bytes | None = None
    ) -> None:
        position, clocks = pickle.loads(state) if state else (None, None)
        self.reader = KafkaReader(url, config, position, which)
        self.stream = Stream(self.reader, config, clocks)
        self._opened = self._looked = time.monotonic()
        self._newest: dict[int, int] = {}  # each partition's stamp when last looked at

    @property
    def state(self) -> bytes:
        """Offsets and clocks."""
        return pickle.dumps((self.reader.position, self.stream.clocks))

    @property
    def may_rest(self) -> bool:
        """Whether nothing waits to be read. A client sees no backlog before its first fetch."""
        return not self.reader.backlog and time.monotonic() - self._opened > _CONNECTING_SECONDS

    def read(self) -> list[Batch]:
        batches = self.stream.receive(self.reader.read())
        if time.monotonic() - self._looked >= self.stream.config.live.idle:
            self._follow_the_topic()
            self._looked = time.monotonic()
        return batches

    def close(self) -> None:
        self.reader.close()

    def _follow_the_topic(self) -> None:
        """Locally, a partition that is quiet or stuck follows the clocks of the others.

        Here their newest stamps stand for those. Following only stops this share from holding the
        job's watermark, which the other shares still set.
        """
        clocks, config = self.stream.clocks, self.stream.config
        quiet = self.stream.quiet == clocks.keys()
        if not quiet and any(len(clock.sources) > _FEW_SOURCES for clock in clocks.values()):
            return
        try:
            ends = self.reader.brokers.offsets("max_timestamp")
        except client_library().KafkaException:  # the reader reports an outage, and waits
            return
        before = self._newest
        self._newest = {at: 1_000 * end.timestamp for at, end in ends.items() if end.timestamp >= 0}
        others = [stamp for at, stamp in before.items() if at not in clocks]
        caught_up = clocks.keys() <= set(self.reader.drained(self._looked))
        if not (caught_up and (self._newest if quiet else others)):
            return
        newest = max(self._newest.values(), default=0)
        if not quiet:  # a few sources may all lie about the time
            reached = statistics.median_low(others) // SECOND
        elif newest == max(before.values(), default=None):  # so the last windows may close
            reached = last_window_end(newest, config) + config.live.lateness
        else:
            reached = newest // SECOND
        for clock in clocks.values():
            clock.move_to(min(reached, int(time.time())), config)
