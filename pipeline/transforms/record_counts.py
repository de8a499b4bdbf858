"""The ledger and dead letters of an unbounded job, stored so that a replay repeats nothing.

A runner that recovers reads records again, in other record batches. So nothing is named after one
of those: the running total and the numbered files of dead letters follow from Beam's state, which
goes back with the input, and a replay writes them again under the same names.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from apache_beam.coders import BooleanCoder, PickleCoder
from apache_beam.transforms import userstate

from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.store import Store
from ..io.dead_letters import DeadLetters
from . import pieces

_SECONDS_BETWEEN_WRITES = 2  # Cloud Storage takes one write of an object a second


class KeepRecordCounts(beam.PTransform):
    """Store `(ledgers, dead_letters)` under `name`, which a restored job keeps."""

    def __init__(self, store: Store, name: str) -> None:
        super().__init__()
        self.keep = _Keep(store, name)

    def expand(self, parts: Any) -> beam.PCollection:
        return (
            parts
            | "Join" >> beam.Flatten()
            | "Key" >> beam.FlatMap(_keyed).with_output_types(tuple[int, Any])
            | "Keep" >> beam.ParDo(self.keep)
        )


def _keyed(part: Ledger | pa.Table) -> Iterator[tuple[int, Any]]:
    """Dead letters are cut between rows, so that each part can be written without the others."""
    if isinstance(part, Ledger):
        yield 0, part
        return
    ends = np.cumsum(sum(pc.binary_length(column).to_numpy() for column in part.columns))
    cuts = np.flatnonzero(np.diff(ends // pieces.PIECE_BYTES)) + 1
    for rows in np.split(np.arange(len(part)), cuts):
        yield 0, part.take(rows)


class RecordCounts:
    def __init__(self, name: str) -> None:
        self.name, self.total, self.dead_letters = name, Ledger(), DeadLetters(name)

    def add(self, parts: Iterable[Ledger | pa.Table], store: Store) -> None:
        for part in parts:
            if isinstance(part, Ledger):
                self.total = add_ledgers([self.total, part])
            else:
                self.dead_letters.add(part)
        self.dead_letters.write(store)
        # While a replay catches up, the stored total waits: Prometheus takes a fall for a reset.
        stored = store.ledger(self.name) if self.name in store.ledger_names() else Ledger()
        if self.total.read >= stored.read:
            store.write_ledger(self.name, self.total)


class _Keep(beam.DoFn):
    COUNTS = userstate.ReadModifyWriteStateSpec("account", PickleCoder())
    WAITING = userstate.BagStateSpec("waiting", PickleCoder())
    DUE = userstate.ReadModifyWriteStateSpec("due", BooleanCoder())
    WRITE = userstate.TimerSpec("write", userstate.TimeDomain.REAL_TIME)

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name

    def process(
        self,
        element: tuple[int, Any],
        waiting: Any = beam.DoFn.StateParam(WAITING),
        due: Any = beam.DoFn.StateParam(DUE),
        timer: Any = beam.DoFn.TimerParam(WRITE),
    ) -> None:
        waiting.add(element[1])
        if not due.read():
            due.write(True)
            timer.set(time.time() + _SECONDS_BETWEEN_WRITES)

    @userstate.on_timer(WRITE)
    def write(
        self,
        saved: Any = beam.DoFn.StateParam(COUNTS),
        waiting: Any = beam.DoFn.StateParam(WAITING),
        due: Any = beam.DoFn.StateParam(DUE),
    ) -> None:
        counts = saved.read() or RecordCounts(self.name)
        counts.add(waiting.read(), self.store)
        saved.write(counts)
        waiting.clear()
        due.clear()
