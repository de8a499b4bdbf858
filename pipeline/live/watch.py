"""`watch` on one machine: read, count, checkpoint, and judge the windows that closed.

Nothing reaches the store before the checkpoint from which it follows. So a restart first repeats
the writes of its checkpoint, which changes nothing if they were done, and then reads on.
"""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from apache_beam.options.pipeline_options import PipelineOptions

from ...monitors.config import Config
from ...monitors.errors import ConfigError
from ...monitors.folder import Folder
from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.metrics.monitor import Monitor
from ...monitors.store import Store
from ...monitors.store.decision_log import entry_names, record_given
from ...monitors.store.lock import sole_writer
from ...monitors.windows import Window
from ..records.count import count_records
from ..records.interpret import interpret
from ..windows import first_open_slice, windows_over
from . import checkpoint
from .checkpoint import Checkpoint
from .closed_counts import ClosedCounts
from .closing import judge_windows
from .housekeeping import expire
from .inputs.kafka import KafkaReader
from .inputs.locations import describe, open_reader
from .inputs.reader import Delivery, Reader
from .notices import Notices
from .open_counts import WINDOWS_PER_RUN, OpenCounts, between
from .recovery import starting_point
from .sample import first_deliveries, infer_stream_schema
from .stream import Stream
from .watermark import NO_CEILING

log = logging.getLogger("sourcesieve.watch")

_MIN_REST_SECONDS = 2
_CHECKPOINT_SHARE = 0.05  # of the time, when the open counts are so large that saving them is slow
_AMENDING_SHARE = 0.1  # for judging windows again, which one straggler after another may ask for
_MAX_DEAD_LETTER_BYTES = 16 << 20  # held in memory


@contextmanager
def open_watch(location: str, config: Config, out: str) -> Iterator["Watch"]:
    """`location` is `kafka://BROKER/TOPIC`, a folder, glob or file, or `-`."""
    if not config.window:
        raise ConfigError("watch needs --time and --window")
    described = describe(location)
    if "://" in out:
        raise ConfigError(f"on one machine, watch needs a local folder as --out, not {out}")
    with sole_writer(out):
        saved = starting_point(Folder(out), described, config)
        config = checkpoint.resumed_config(config, described, saved)
        with closing(open_reader(location, config, saved.position, out)) as reader:
            record_given(store := Store.create(out, config))
            watch = Watch(reader, store, saved)
            del saved  # or its counts would stay in memory
            yield watch


class Watch:
    """`monitor` is kept up to date, for whoever serves it. Get one from `open_watch`."""

    def __init__(self, reader: Reader, store: Store, saved: Checkpoint) -> None:
        self.store, self.monitor, self.ledger = store, Monitor(store), saved.ledger
        self._reader = reader
        self._stream = Stream(reader, store.config, saved.estimators, saved.final_until)
        self._closed = ClosedCounts(store.folder, saved.generation)
        self._reopened, self._next_amendment = set(saved.reopened), 0.0
        self._stale: set[int] = set()  # the ends of windows that were judged before an earlier one
        self._counts = OpenCounts(store.config, saved.counts, self._add_to_ledger)
        self._input, self._stored_until = saved.input, saved.stored_until
        self._final_until = saved.final_until
        self._dead_letters = saved.dead_letters
        self._saved_ledger, self._next_checkpoint = saved.ledger, 0.0
        self._decided, self._next_look = saved.decided, 0.0
        # A lateness that was raised since must not reopen a window.
        reached = saved.stored_until + store.config.live.lateness
        for estimator in saved.estimators.values():
            estimator.time = max(estimator.time, reached)

    @property
    def is_amending(self) -> bool:
        """Whether stored windows wait to be judged again."""
        return bool(self._reopened or self._stale)

    def run(self, beam: PipelineOptions, stop: Callable[[], bool]) -> Iterator[list[Window]]:
        """After each step, the windows that it stored. Ends on `stop`, or with the input."""
        self.monitor.refresh()
        first = [] if self._stream.estimators else self._infer_schema(stop)
        if not (first or self._stream.estimators):
            return
        self._write_record_counts()
        notices = Notices(self.ledger, self.store.config, isinstance(self._reader, KafkaReader))
        while not stop():
            self._count(first or self._reader.read())
            first = []
            self._follow_decisions()
            if notice := notices.about(self.ledger, self._stream.watermark):
                log.warning(notice)
            for windows in self._store_closed(beam):
                yield self._announce(windows)
                if stop():
                    break
            if self._reader.ended:
                break
        if self.is_amending:
            yield self._announce(self._amend(beam))
        self._save()

    def _infer_schema(self, stop: Callable[[], bool]) -> list[Delivery]:
        """Make the config's open choices from the first records, and give those."""

        def beat_and_stop() -> bool:
            self.monitor.beat()
            return stop()

        if first := first_deliveries(self._reader, self.store.config, beat_and_stop):
            self._stream.config = infer_stream_schema(self.store.config, first)
            self.store = Store.create(self.store.folder.location, self._stream.config)
        return first

    def _count(self, deliveries: list[Delivery]) -> None:
        config = self.store.config
        for record_batch in self._stream.receive(deliveries):
            records = self._counts.gate.admit(interpret(record_batch, config))
            counted = count_records(records, config)
            for table in counted.counts:
                self._counts.add(table)
            if counted.counts:
                self._reopen(counted.counts[0]["slice"].unique().to_pylist())
            self._dead_letters.add(counted.dead_letters)
            self._add_to_ledger(counted.ledger)

    def _add_to_ledger(self, part: Ledger) -> None:
        self.ledger = add_ledgers([self.ledger, part])

    def _reopen(self, slices: list[int]) -> None:
        until = self._stored_until
        windows = windows_over((start for start in slices if start < until), self.store.config)
        self._reopened.update(window.end for window in windows if window.end <= until)

    def _follow_decisions(self) -> None:
        """When they change, the newest window is judged again, so that it shows at once."""
        if (started := time.monotonic()) < self._next_look:
            return
        if (decided := len(entry_names(self.store.folder))) != self._decided:
            self._decided, newest = decided, self.monitor.history.newest
            if newest and self._final_until < newest.end <= self._stored_until:
                self._reopened.add(newest.end)
        self._next_look = _after_a_rest(started, _CHECKPOINT_SHARE)

    def _store_closed(self, beam: PipelineOptions) -> Iterator[list[Window]]:
        """The windows of each Beam run, and then none. In a backlog they gather for fewer runs."""
        due = time.monotonic() >= self._next_checkpoint
        if due or self._counts.is_filling or not self._reader.behind:
            until = self._stream.watermark - self.store.config.live.lateness
            while windows := self._counts.windows(self._stored_until, until):
                self._judge(windows, beam)
                self._counts.note_judged(windows[-1])
                self._close(windows[-1].end)
                yield windows
            while self.is_amending and self._may_amend():
                started = time.monotonic()
                yield self._amend(beam)
                self._next_amendment = _after_a_rest(started, _AMENDING_SHARE)
        if self._reader.ended:
            yield from self._store_open(beam)
        flooded = self._dead_letters.unwritten_bytes > _MAX_DEAD_LETTER_BYTES
        if flooded or (due and self.ledger != self._saved_ledger):
            self._save()
        yield []

    def _store_open(self, beam: PipelineOptions) -> Iterator[list[Window]]:
        """At the input's end, the windows that could still get records are judged but stay open.

        Closing them would let one far-off time make the next run's records late.
        """
        after = self._stored_until
        while windows := self._counts.windows(after, NO_CEILING):
            self._judge(windows, beam)
            after = windows[-1].end
            yield windows

    def _may_amend(self) -> bool:
        urgent = self._reader.ended or self._counts.is_filling
        return urgent or time.monotonic() >= self._next_amendment

    def _amend(self, beam: PipelineOptions) -> list[Window]:
        """Judge the newest reopened windows again, or else the oldest that depend on them."""
        ends = sorted(self._reopened)[-WINDOWS_PER_RUN:] or sorted(self._stale)[:WINDOWS_PER_RUN]
        later = {w.end for w in self.store.windows() if ends[0] < w.end <= self._stored_until}
        self._stale |= later
        if len(whole := later.union(ends)) <= WINDOWS_PER_RUN:
            ends = sorted(whole)
        length, skipped = self.store.config.length, min(later - set(ends), default=NO_CEILING)
        self._judge(windows := [Window(end - length, end) for end in ends], beam)
        self._reopened.difference_update(ends)
        self._stale.difference_update(end for end in ends if end < skipped)
        self._close(self._stored_until)
        return windows

    def _judge(self, windows: list[Window], beam: PipelineOptions) -> None:
        self._save()
        self._closed.sweep(self._first_needed_slice())  # only now do both checkpoints agree on it
        judge_windows(windows, self._counts.total(), self._closed.files, self.store, beam)

    def _first_needed_slice(self) -> int:
        until = min([self._final_until, *(end - 1 for end in self._reopened | self._stale)])
        return first_open_slice(until, self.store.config)

    def _close(self, until: int) -> None:
        retention = self.store.config.live.retention
        if retention and until // retention > self._stored_until // retention:
            self._dead_letters.next_file()  # one that is still being filled would never expire
        self._stored_until = until
        self._final_until = max(self._final_until, min(self._stream.late_until, until))
        self._stream.final_until = self._final_until
        closed = self._counts.take_before(first_open_slice(until, self.store.config))
        if closed is not None:
            self._closed.add(closed.filter(between(closed, self._first_needed_slice(), until)))
        self._save()

    def _save(self) -> None:
        started = time.monotonic()
        state = Checkpoint(
            self._input,
            self.store.config,
            position=self._reader.position,
            estimators=self._stream.estimators,
            stored_until=self._stored_until,
            final_until=self._final_until,
            reopened=frozenset(self._reopened | self._stale),
            generation=self._closed.generation,
            decided=self._decided,
            ledger=self.ledger,
            counts=self._counts.total(),
            dead_letters=self._dead_letters,
        )
        self._reader.sync()
        checkpoint.save(self.store.folder, state)
        self._reader.acknowledge()
        self._write_record_counts()
        self._saved_ledger = self.ledger
        self._next_checkpoint = _after_a_rest(started, _CHECKPOINT_SHARE)

    def _write_record_counts(self) -> None:
        self._dead_letters.write(self.store)
        self.store.write_ledger(checkpoint.JOB_NAME, self.ledger)
        self.monitor.refresh_ledger()

    def _announce(self, windows: list[Window]) -> list[Window]:
        if windows:
            self.monitor.refresh()  # before anything expires, so that history has seen it
            expire(self.store, self._stored_until)
            gc.collect()  # a Beam run leaves cycles behind, which would linger for many windows
        self.monitor.store.check(self.monitor.history.newest)
        self.monitor.beat(self._stream.lag, self._reader.backlog)
        return windows


def _after_a_rest(started: float, share: float) -> float:
    """When to repeat what has just been done, so that it takes only a share of the time."""
    return time.monotonic() + max(_MIN_REST_SECONDS, (time.monotonic() - started) / share)
