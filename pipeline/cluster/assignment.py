"""Some of a topic's partitions, read by a worker that does not see the others."""

import pickle
import statistics
import time
from typing import Any, NamedTuple

from ...monitors.config import Config
from ..io.batch import Batch
from ..live.inputs.brokers import client_library
from ..live.inputs.kafka import KafkaReader
from ..live.stream import Stream
from ..live.watermark import UNSET, WatermarkEstimator
from ..records.times import SECOND
from ..windows import last_window_end

_FEW_SOURCES = 4  # in a partition, for its watermark to be taken for stuck
_CONNECTING_SECONDS = 5
MAX_VOTE_BYTES = 48 << 20  # they are in Beam's restriction, of which Dataflow takes 80 MB


class _State(NamedTuple):
    """Times are ages, since machines' clocks differ, and time in which nobody read is no quiet."""

    position: dict[str, Any]
    estimators: dict[int, WatermarkEstimator]
    marks: list[Any]
    quiet: set[int]
    lead_elsewhere: int
    newest: int | None
    since_look: float
    since_outage: float


class PartitionAssignment:
    """The partitions `p` with `p % which[1] == which[0]`, also those that are added later."""

    def __init__(
        self, url: str, config: Config, which: tuple[int, int], state: bytes | None = None
    ) -> None:
        saved: _State | None = pickle.loads(state) if state else None
        self.reader = KafkaReader(url, config, saved.position if saved else None, which)
        self.stream = Stream(self.reader, config, saved.estimators if saved else None)
        self.stream.max_vote_bytes = MAX_VOTE_BYTES
        self._opened = self._looked = time.monotonic()
        self._newest: int | None = None  # the topic's newest timestamp when last looked at
        if saved:
            self.stream.marks, self.stream.quiet = saved.marks, saved.quiet
            self.stream.lead_elsewhere = saved.lead_elsewhere
            self._newest, self._looked = saved.newest, self._opened - saved.since_look
            self.reader.cut_off = self._opened - saved.since_outage

    @property
    def state(self) -> bytes:
        """Offsets, watermarks and idle timers, since any process may get the next turn."""
        reader, stream, now = self.reader, self.stream, time.monotonic()
        idleness = stream.marks, stream.quiet, stream.lead_elsewhere, self._newest
        ages = now - self._looked, now - reader.cut_off
        return pickle.dumps(_State(reader.position, stream.estimators, *idleness, *ages))

    @property
    def may_rest(self) -> bool:
        """Whether nothing waits to be read. A client sees no backlog before its first fetch."""
        return not self.reader.backlog and time.monotonic() - self._opened > _CONNECTING_SECONDS

    def read(self) -> list[Batch]:
        record_batches = self.stream.receive(self.reader.read())
        if time.monotonic() - self._looked >= self.stream.config.live.idle:
            self.stream.lead_elsewhere = min(self._lead_of_topic(), int(time.time()))
            self._looked = time.monotonic()
        return record_batches

    def close(self) -> None:
        self.reader.close()

    def _lead_of_topic(self) -> int:
        """The partitions' newest timestamps stand for the watermarks that this worker cannot see.

        Following them only stops it from holding the job's watermark, which the others still set.
        """
        estimators, config = self.stream.estimators, self.stream.config
        quiet = self.stream.quiet == estimators.keys()
        if not quiet and any(
            len(estimator.sources) > _FEW_SOURCES for estimator in estimators.values()
        ):
            return UNSET
        try:
            ends = self.reader.brokers.offsets("max_timestamp")
        except client_library().KafkaException:  # the reader reports an outage, and waits
            return UNSET
        timestamps = {at: 1_000 * end.timestamp for at, end in ends.items() if end.timestamp >= 0}
        before, self._newest = self._newest, max(timestamps.values(), default=None)
        if not quiet:  # a few sources may all lie about the time
            others = [
                timestamp // SECOND for at, timestamp in timestamps.items() if at not in estimators
            ]
            return statistics.median_low(others or [UNSET])
        if self._newest is None:
            return UNSET
        if self._newest == before:  # the whole topic is still, so its last windows may close
            return last_window_end(self._newest, config) + config.live.lateness
        return self._newest // SECOND
