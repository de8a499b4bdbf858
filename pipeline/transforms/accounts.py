"""The ledger and dead letters of an unbounded job, stored so that a replay repeats nothing.

A runner that recovers reads records again, in other batches. So nothing is stored by the batch:
the running total and the numbered files of dead letters follow from Beam's state, which goes back
with the input, and a replay writes them again under the same names.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import pyarrow as pa
from apache_beam.coders import BooleanCoder, PickleCoder
from apache_beam.transforms import userstate

from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.store import Store

_SECONDS_BETWEEN_WRITES = 2  # Cloud Storage takes one write of an object a second
_LETTERS_IN_A_FILE = 1_000


class KeepAccounts(beam.PTransform):
    """Store `(ledgers, dead letters)` under `name`, which a restored job keeps."""

    def __init__(self, store: Store, name: str) -> None:
        super().__init__()
        self.keep = _Keep(store, name)

    def expand(self, parts: Any) -> beam.PCollection:
        return (
            parts
            | "Join" >> beam.Flatten()
            | "Key" >> beam.Map(lambda part: (0, part)).with_output_types(tuple[int, Any])
            | "Keep" >> beam.ParDo(self.keep)
        )


@dataclass
class Account:
    name: str
    total: Ledger = field(default_factory=Ledger)
    full_files: int = 0
    last_file: tuple[pa.Table, ...] = ()
    """The dead letters in the file that is not yet full."""

    def add(self, parts: Iterable[Ledger | pa.Table], store: Store) -> None:
        listed = list(parts)
        if letters := [part for part in listed if isinstance(part, pa.Table)]:
            self._add_letters(pa.concat_tables([*self.last_file, *letters]), store)
        self.total = add_ledgers([self.total, *(p for p in listed if isinstance(p, Ledger))])
        # While a replay catches up, the stored total waits: Prometheus takes a fall for a reset.
        stored = store.ledger(self.name) if self.name in store.ledger_names() else Ledger()
        if self.total.read >= stored.read:
            store.write_ledger(self.name, self.total)

    def _add_letters(self, letters: pa.Table, store: Store) -> None:
        self.last_file = ()
        for start in range(0, len(letters), _LETTERS_IN_A_FILE):
            file = letters.slice(start, _LETTERS_IN_A_FILE)
            store.write_dead_letters(file, f"{self.name}-{self.full_files:08}")
            if len(file) == _LETTERS_IN_A_FILE:
                self.full_files += 1
            else:  # a copy, since a pickled slice takes the whole table with it
                self.last_file = (file.take(list(range(len(file)))),)


class _Keep(beam.DoFn):
    ACCOUNT = userstate.ReadModifyWriteStateSpec("account", PickleCoder())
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
        saved: Any = beam.DoFn.StateParam(ACCOUNT),
        waiting: Any = beam.DoFn.StateParam(WAITING),
        due: Any = beam.DoFn.StateParam(DUE),
    ) -> None:
        account = saved.read() or Account(self.name)
        account.add(waiting.read(), self.store)
        saved.write(account)
        waiting.clear()
        due.clear()
