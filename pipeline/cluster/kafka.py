"""Reading Kafka on a cluster, with the reader and the watermarks of a local `watch`.

Beam's own Kafka connector hands Python one record at a time, and any producer's timestamp moves
its watermark. Here an element is a record batch, and the runner's checkpoints hold offsets and
watermarks.
"""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.io.iobase import RestrictionProgress, RestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.utils.timestamp import Duration, Timestamp

from ...monitors.config import Config
from ..io.batch import Batch
from ..records.times import EARLIEST, SECOND
from .assignment import PartitionAssignment

_TURN_SECONDS = 2  # how long a reader with a backlog reads before it lets the runner checkpoint
# Fuller record batches make for less state in the runner.
_MAX_PAUSE_SECONDS, _PAUSES_IN_A_SLICE = 10, 30
_MAX_REST_SECONDS = 600  # then the runner has given the partitions to another worker

_resting: dict[tuple[str, int], tuple["Position", PartitionAssignment, float]] = {}
"""This process's readers between their turns. Any instance of the DoFn may get the next turn."""


class ReadKafka(beam.PTransform):
    """The messages at `kafka://BROKERS/TOPIC` as record batches, from `readers` in parallel."""

    def __init__(self, url: str, config: Config, readers: int) -> None:
        super().__init__()
        self.read = _Read(url, config)
        self.assignments = [(number, readers) for number in range(readers)]

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        assignments = begin | "Assign" >> beam.Create(self.assignments)
        return assignments | "Read" >> beam.ParDo(self.read).with_output_types(Batch)


@dataclass(frozen=True)
class Position:
    """Beam's restriction: everything from here on. None stands for nothing."""

    state: bytes | None = None
    """What `PartitionAssignment` starts from; None at the start of the job."""
    backlog: int = 0


class Tracker(RestrictionTracker):
    """A partition is read in order, so the only split is between what was read and the rest."""

    def __init__(self, position: Position | None) -> None:
        self.position = position

    def current_restriction(self) -> Position | None:
        return self.position

    def current_progress(self) -> RestrictionProgress:
        return RestrictionProgress(completed=0, remaining=_size(self.position))

    def try_claim(self, later: Position) -> bool:
        """Claim the records up to a later position."""
        self.position = self.position and later
        return self.position is not None

    def try_split(self, fraction_of_remainder: float) -> tuple[None, Position] | None:
        if fraction_of_remainder or not self.position:
            return None
        rest, self.position = self.position, None
        return None, rest

    def check_done(self) -> None:
        if self.position:
            raise ValueError("a topic has no end, so its reader must hand on the rest")

    def is_bounded(self) -> bool:
        return False


class _Read(beam.DoFn, beam.RestrictionProvider):
    def __init__(self, url: str, config: Config) -> None:
        self.url, self.config, self.job = url, config, uuid.uuid4().hex

    def initial_restriction(self, element: tuple[int, int]) -> Position:
        return Position()

    def create_tracker(self, restriction: Position | None) -> Tracker:
        return Tracker(restriction)

    def restriction_size(self, element: tuple[int, int], restriction: Position | None) -> int:
        return _size(restriction)

    @beam.DoFn.unbounded_per_element()
    def process(
        self,
        which: tuple[int, int],
        tracker: Any = beam.DoFn.RestrictionParam(),
        watermark: Any = beam.DoFn.WatermarkEstimatorParam(
            ManualWatermarkEstimator.default_provider()
        ),
    ) -> Iterator[Any]:
        if not (position := tracker.current_restriction()):
            return
        assigned, ends = self._resume(which, position), time.monotonic() + _TURN_SECONDS
        while True:
            record_batches = assigned.read()
            position = Position(assigned.state, assigned.reader.backlog)
            if not (claimed := tracker.try_claim(position)):
                break
            reached = Timestamp(max(assigned.stream.watermark, EARLIEST // SECOND))
            for record_batch in record_batches:
                yield beam.window.TimestampedValue(record_batch, reached)
            watermark.set_watermark(reached)
            if (may_rest := assigned.may_rest) or time.monotonic() > ends:
                break
        # Only here is it sure to stand at a position: a read that fails may have taken messages.
        _resting[self.job, which[0]] = position, assigned, time.monotonic()
        if claimed:
            assigned.reader.acknowledge()
            pause = min(_MAX_PAUSE_SECONDS, self.config.time_slice // _PAUSES_IN_A_SLICE)
            tracker.defer_remainder(Duration(pause if may_rest else 0))

    def _resume(self, which: tuple[int, int], position: Position) -> PartitionAssignment:
        """The open one if it stands at the position. After a failure it has read past it."""
        for key, (_, _, since) in _resting.copy().items():
            if time.monotonic() - since > _MAX_REST_SECONDS and (left := _resting.pop(key, None)):
                left[1].close()
        stands_at, assigned, _ = _resting.pop((self.job, which[0]), (None, None, None))
        if assigned and stands_at == position:
            return assigned
        if assigned:
            assigned.close()
        return PartitionAssignment(self.url, self.config, which, position.state)


def _size(position: Position | None) -> int:
    """Dataflow scales its workers by this."""
    return position.backlog if position else 0
