"""The loop of `watch` on one machine: read, count, checkpoint, and judge the windows that closed.

Nothing reaches the store before the checkpoint from which it follows. So a restart first repeats
the writes of its checkpoint, which changes nothing if they were done, and then reads on.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.store import Store
from ...monitors.windows import Window
from ..counting.count import count_records
from ..counting.records import interpret
from . import checkpoint
from .checkpoint import Checkpoint
from .clock import NO_CEILING
from .closing import judge_windows
from .open_counts import OpenCounts
from .stream import Stream

LEDGER_NAME = "watch"

_CHECKPOINT_SECONDS = 2
_CHECKPOINT_SHARE = 0.05  # of the time, when the open counts are so large that saving them is slow
_BACKLOG_RECORDS = 30_000  # in one poll. Windows then gather, since a Beam run has a fixed cost
_WINDOWS_PER_RUN = 50
_MAX_DEAD_LETTER_BYTES = 16 << 20  # held in memory


class Driver:
    def __init__(
        self, stream: Stream, store: Store, saved: Checkpoint, beam: PipelineOptions
    ) -> None:
        self._stream, self._store, self._beam = stream, store, beam
        self._config = store.config
        self._saved = replace(saved, config=store.config, counts=None, dead_letters=None)
        self._panes = OpenCounts(store.config, saved.counts)
        self._dead_letters: list[pa.Table] = []
        self._next_checkpoint = 0.0
        self._more_closed = False
        self.ledger = saved.ledger
        self._write_accounts(saved.dead_letters)
        for clock in stream.clocks.values():  # a lateness raised since must not reopen a window
            clock.time = max(clock.time, saved.stored_until + store.config.live.lateness)

    @property
    def stored_until(self) -> int:
        return self._saved.stored_until

    def step(self) -> list[Window]:
        """Do a short stretch of work, and return the windows that it stored."""
        read = 0 if self._more_closed else self._count()
        due = time.monotonic() >= self._next_checkpoint
        if (due or read < _BACKLOG_RECORDS) and (windows := self._judge_closed()):
            return windows
        unsaved = sum(table.nbytes for table in self._dead_letters)
        if (due and self.ledger != self._saved.ledger) or unsaved > _MAX_DEAD_LETTER_BYTES:
            self.save()
        return []

    def finish(self) -> Iterator[list[Window]]:
        """Store the windows that are left when the input ends.

        Those that could still get records are judged too, but stay open in the checkpoint. Closing
        them would let one far-off time make the next run's records late.
        """
        self._stream.finish()
        while windows := self._judge_closed():
            yield windows
        self.save()
        after = self._saved.stored_until
        while windows := self._panes.windows(after, NO_CEILING, _WINDOWS_PER_RUN):
            judge_windows(windows, self._store, self._beam)
            after = windows[-1].end
            yield windows

    def save(self) -> None:
        started = time.monotonic()
        position = self._stream.reader.position
        self._saved = replace(
            self._saved, position=position, clocks=self._stream.clocks, ledger=self.ledger
        )
        letters = pa.concat_tables(self._dead_letters) if self._dead_letters else None
        whole = replace(self._saved, counts=self._panes.total(), dead_letters=letters)
        checkpoint.save(self._store.folder, whole)
        self._write_accounts(letters)
        self._dead_letters = []
        pause = max(_CHECKPOINT_SECONDS, (time.monotonic() - started) / _CHECKPOINT_SHARE)
        self._next_checkpoint = time.monotonic() + pause

    def _write_accounts(self, dead_letters: pa.Table | None) -> None:
        if dead_letters is not None:
            self._store.write_dead_letters(dead_letters)
        self._store.write_ledger(LEDGER_NAME, self.ledger)

    def _count(self) -> int:
        ledgers: list[Ledger] = []
        for batch in self._stream.poll():
            records = self._panes.admit(interpret(batch, self._config))
            counted = count_records(records, self._config)
            for table in counted.counts:
                self._panes.add(table)
            if len(counted.dead_letters):
                self._dead_letters.append(counted.dead_letters)
            ledgers.append(counted.ledger)
        self.ledger = add_ledgers([self.ledger, *ledgers])
        return sum(ledger.read for ledger in ledgers)

    def _judge_closed(self) -> list[Window]:
        until = self._stream.watermark - self._config.live.lateness
        if windows := self._panes.windows(self._saved.stored_until, until, _WINDOWS_PER_RUN):
            self.save()
            judge_windows(windows, self._store, self._beam)
            self._saved = replace(self._saved, stored_until=windows[-1].end)
            self._panes.drop(windows[-1].end)
            self.save()
        self._more_closed = len(windows) == _WINDOWS_PER_RUN
        return windows
