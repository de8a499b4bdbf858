"""A reader's records with their arrival times, and the watermark that no later arrival precedes."""

import time
from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from ...monitors.config import Config
from ...monitors.counts.coded import codes, compact
from ..io.batch import Batch
from ..lateness import horizon
from ..records.fields import as_names
from ..records.interpret import MAX_FIELD_BYTES
from ..records.times import EARLIEST, SECOND, parse_times
from .inputs.reader import Delivery, Reader
from .watermark import NO_CEILING, UNSET, WatermarkEstimator, is_shuffled

MAX_VOTE_BYTES = 128 << 20  # about 4 million sources

_RECORDS_FOR_LAG = 1_000
_MAX_ZONE_OFFSET = 14 * 3_600  # seconds; a local time without a zone is read as UTC
_MAX_WINDOWS_AHEAD = 50  # of the slowest partition, which bounds the counts held in a replay
_MARKS_IN_IDLE, _MIN_SECONDS_BETWEEN_MARKS = 10, 0.3
_MAX_WINDOWS_REOPENED = 10_000  # shortens the horizon of windows under a minute
_CREDIBLE_SHARE = 0.2  # of the sources of the largest partition


class _Mark(NamedTuple):
    """How things stood at a recent moment, to compare with when `idle` has passed."""

    moment: float
    records: dict[int, int]
    lead: int


class Stream:
    """Each partition has a watermark. A record arrives at its own timestamp or, if later, at that
    watermark.

    On one machine a closed window can be judged again, unless it ends by `final_until`. There a
    watermark makes records late only as far as votes took it, and in files only beyond the horizon.
    """

    max_vote_bytes = MAX_VOTE_BYTES

    def __init__(
        self,
        reader: Reader,
        config: Config,
        estimators: dict[int, WatermarkEstimator] | None = None,
        final_until: int | None = None,
    ) -> None:
        self._reader, self.config, self.estimators = reader, config, estimators or {}
        self.final_until = final_until
        self.lag = 0.0
        """Seconds by which the records last read were old; 0 if there were none."""
        self.quiet: set[int] = set()
        """The partitions that had no record in the last idle period."""
        self.lead_elsewhere = UNSET
        """The time that partitions in other processes have reached. Silent ones here follow it."""
        self._marks = deque([self._mark()])

    @property
    def watermark(self) -> int:
        """In seconds."""
        return min((estimator.time for estimator in self.estimators.values()), default=UNSET)

    @property
    def late_until(self) -> int:
        """From now on, a record is late if one of its windows ends by this time."""
        binding = (
            self._binding(estimator.time, estimator.voted) for estimator in self.estimators.values()
        )
        return int(min(binding, default=UNSET)) - self.config.live.lateness

    @property
    def marks(self) -> list[_Mark]:
        """The idle timers, timed from now, so that a stream in another process can take them on."""
        now = time.monotonic()
        return [mark._replace(moment=mark.moment - now) for mark in self._marks]

    @marks.setter
    def marks(self, marks: list[_Mark]) -> None:
        now = time.monotonic()
        self._marks = deque(mark._replace(moment=mark.moment + now) for mark in marks)

    def receive(self, deliveries: list[Delivery]) -> list[Batch]:
        """Call this with what each read gave, even with nothing: silence moves watermarks too."""
        watermark, self.lag = self.watermark, 0
        if (partitions := self._reader.partitions) and set(partitions) != self.estimators.keys():
            self.estimators = {
                at: self.estimators.get(at) or WatermarkEstimator(watermark) for at in partitions
            }
            self.quiet.clear()
        record_batches = [self._stamped(delivery) for delivery in deliveries]
        estimators = self.estimators.values()
        while sum(estimator.nbytes for estimator in estimators) > self.max_vote_bytes:
            max(estimators, key=lambda estimator: estimator.nbytes).forget_quietest_half()
        if self._reader.ended:
            for estimator in estimators:
                estimator.give_up_waiting(estimator.records, int(time.time()), self.config)
        self._notice_silence()
        self._keep_together()
        return record_batches

    def _stamped(self, delivery: Delivery) -> Batch:
        record_batch, config, now = delivery.record_batch, self.config, time.time()
        timestamps = delivery.timestamps
        if timestamps is None or not timestamps.all():
            times = parse_times(record_batch.fields[config.time], config.time_format)
            timestamps = times if timestamps is None else np.where(timestamps, timestamps, times)
        timestamps = np.clip(timestamps, UNSET * SECOND, int(now + _MAX_ZONE_OFFSET) * SECOND)
        votes = np.minimum(timestamps // SECOND, int(now))
        names = as_names(record_batch.fields[config.source])
        # A record has no vote if it will be rejected for its source or time.
        short = np.append(pc.binary_length(names.dictionary).to_numpy() <= MAX_FIELD_BYTES, False)
        voting = short[codes(names)] & (timestamps >= EARLIEST)

        partitions, ceilings = delivery.partitions, delivery.ceilings
        if partitions is None:
            partitions = np.zeros(len(timestamps), int)
        if ceilings is None:
            ceilings = np.full(len(timestamps), NO_CEILING)
        arrivals = timestamps.copy()
        for partition in np.flatnonzero(np.bincount(partitions)).tolist():
            estimator, rows = self.estimators[partition], np.flatnonzero(partitions == partition)
            voters = rows[voting[rows]]
            ballots = compact(names.take(voters)), votes[voters], ceilings[voters]
            if delivery.timestamps is None and not estimator.records:
                estimator.held = is_shuffled(*ballots, config)
            before, voted = estimator.time, estimator.voted
            found = estimator.advance(*ballots, config)
            if len(voters) < len(rows):  # the others find what the next voter does
                found = np.append(found, estimator.time)[np.searchsorted(voters, rows)]
            found = self._binding(found, np.where(found == before, voted, found))
            arrivals[rows] = np.maximum(timestamps[rows], found * SECOND)
            self.quiet.discard(partition)
        if voting.any():
            self.lag = now - float(np.median(votes[voting][-_RECORDS_FOR_LAG:]))
        return replace(record_batch, arrivals=arrivals)

    def _binding(self, time: int | np.ndarray, voted: int | np.ndarray) -> Any:
        """The earliest arrival of a record that finds its watermark at these times."""
        if self.final_until is None:
            return time
        config, live = self.config, self.config.live
        step = config.step
        reach = min(horizon(config), _MAX_WINDOWS_REOPENED * step, live.retention or NO_CEILING)
        earliest = np.maximum(time - reach, self.final_until + live.lateness)
        return np.maximum(earliest, voted) if self._reader.in_order else earliest

    def _notice_silence(self) -> None:
        """Stop waiting for the sources and partitions that have been silent or stuck for `idle`."""
        now, idle, marks = time.monotonic(), self.config.live.idle, self._marks
        if now - marks[-1].moment < max(_MIN_SECONDS_BETWEEN_MARKS, idle / _MARKS_IN_IDLE):
            return
        marks.append(self._mark())
        while now - marks[1].moment >= idle:
            marks.popleft()
        then = marks[0]
        self.quiet.clear()
        if now - then.moment < idle:
            return
        for partition in self._reader.drained(then.moment):
            estimator, before = self.estimators[partition], then.records.get(partition, 0)
            estimator.give_up_waiting(before, int(time.time()), self.config)
            if estimator.time < then.lead:
                estimator.move_to(then.lead, self.config)
            if estimator.records == before:
                self.quiet.add(partition)

    def _keep_together(self) -> None:
        """Quiet partitions follow the others, and those far ahead wait for the slowest."""
        times = {partition: estimator.time for partition, estimator in self.estimators.items()}
        slowest = min(
            [self._lead(), *(times[partition] for partition in times.keys() - self.quiet)]
        )
        for partition in self.quiet:
            self.estimators[partition].move_to(slowest, self.config)
        reach = _MAX_WINDOWS_AHEAD * self.config.length
        limit = NO_CEILING if slowest == UNSET else slowest + reach
        self._reader.hold_back([partition for partition, at in times.items() if at > limit])

    def _lead(self) -> int:
        """The latest watermark, but for those of partitions that a few sources have alone."""
        estimators = self.estimators.values()
        enough = _CREDIBLE_SHARE * max(
            (len(estimator.votes) for estimator in estimators), default=0
        )
        credible = (estimator.time for estimator in estimators if len(estimator.votes) >= enough)
        return max([self.lead_elsewhere, *credible])

    def _mark(self) -> _Mark:
        records = {partition: estimator.records for partition, estimator in self.estimators.items()}
        return _Mark(time.monotonic(), records, self._lead())
