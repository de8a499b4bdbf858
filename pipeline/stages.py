"""The work inside the Beam transforms. An element is a batch or a count table, never a record."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindow, GlobalWindows

from ..monitors.config import Config
from ..monitors.counting.counts import Counts
from ..monitors.judging.judge import judge
from ..monitors.ledger import Ledger, add_ledgers
from ..monitors.results import WindowResult
from ..monitors.windows import ALL_TIME, Window
from .counting.count import Counted, Tally, by_pane, count_records
from .counting.kinds import with_counted_kinds
from .counting.records import interpret
from .readers.batch import Batch, Rows
from .readers.nested import batch_of_dicts
from .readers.tables import batches_of_table

LEDGERS, DEAD_LETTERS = "ledgers", "dead_letters"

_GATHERED_RECORDS = 50_000
_MAX_ROWS_HELD = 12_000_000  # about 0.5 GB of counts, which a worker then hands on


class Gather(beam.DoFn):
    """Dicts, rows and Arrow tables to batches. On a stream, a timestamp is an arrival."""

    def __init__(self, config: Config, streaming: bool) -> None:
        self.config, self.streaming = config, streaming

    def start_bundle(self) -> None:
        self.records: list[Any] = []
        self.arrivals: list[int] = []

    def process(self, element: Any, stamp: Any = beam.DoFn.TimestampParam) -> Iterable[Batch]:
        if isinstance(element, Batch):
            return [element]
        if isinstance(element, pa.Table | pa.RecordBatch):
            batches = batches_of_table(pa.table(element), self.config)
            return (self._stamped(b, np.full(b.read, stamp.micros)) for b in batches)
        self.records.append(element if type(element) is dict else _as_dict(element))
        self.arrivals.append(stamp.micros)
        return [self._flush()] if len(self.records) >= _GATHERED_RECORDS else []

    def finish_bundle(self) -> Iterator[Any]:
        if self.records:
            arrived = beam.utils.timestamp.Timestamp(micros=max(self.arrivals))
            yield GlobalWindows.windowed_value(self._flush(), arrived)

    def _flush(self) -> Batch:
        batch = batch_of_dicts(self.records, self.config.fields, Rows("a batch's", self.records))
        arrivals = np.array(self.arrivals)
        self.start_bundle()
        return self._stamped(batch, arrivals)

    def _stamped(self, batch: Batch, arrivals: np.ndarray) -> Batch:
        if not self.streaming:
            return batch
        return dataclasses.replace(batch, arrivals=arrivals[batch.positions])


class Count(beam.DoFn):
    """Batches to `(segment, counts)`, stamped with their pane's start plus `delay` seconds."""

    def __init__(self, config: Config, delay: int) -> None:
        self.config, self.delay = config, delay

    def start_bundle(self) -> None:
        self.tally = Tally()

    def process(self, counted: Batch | Counted) -> Iterator[Any]:
        if isinstance(counted, Batch):
            counted = count_records(interpret(counted, self.config), self.config)
        ledger = counted.ledger
        outcomes = {"used": ledger.used, "rejected": ledger.total_rejected, "late": ledger.late}
        for outcome, records in {"read": ledger.read, **outcomes}.items():
            Metrics.counter("sourcesieve", f"records_{outcome}").inc(records)
        yield beam.pvalue.TaggedOutput(LEDGERS, ledger)
        if len(counted.dead_letters):
            yield beam.pvalue.TaggedOutput(DEAD_LETTERS, counted.dead_letters)
        for table in counted.counts:
            self.tally.add(table)
        if self.tally.rows > _MAX_ROWS_HELD and len(self.tally.total()) > _MAX_ROWS_HELD // 2:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        if self.tally.rows:
            counts, self.tally = self.tally.total(), Tally()
            for pane, segment, table in by_pane(counts):
                yield GlobalWindows.windowed_value((segment, table), pane + self.delay)


class MergeCounts(beam.CombineFn):
    def create_accumulator(self) -> Tally:
        return Tally()

    def add_input(self, tally: Tally, counts: Counts) -> Tally:
        tally.add(counts)
        return tally

    def merge_accumulators(self, tallies: Iterable[Tally]) -> Tally:
        merged = Tally()
        for tally in tallies:
            for table in tally.tables:
                merged.add(table)
        return merged

    def compact(self, tally: Tally) -> Tally:
        if tally.rows:
            tally.total()
        return tally

    def extract_output(self, tally: Tally) -> Counts:
        return tally.total()


class AddLedgers(beam.CombineFn):
    def create_accumulator(self) -> Ledger:
        return Ledger()

    def add_input(self, total: Ledger, ledger: Ledger) -> Ledger:
        return add_ledgers([total, ledger])

    def merge_accumulators(self, totals: Iterable[Ledger]) -> Ledger:
        return add_ledgers(totals)

    def extract_output(self, total: Ledger) -> Ledger:
        return total


class Judge(beam.DoFn):
    def __init__(self, config: Config, delay: int) -> None:
        self.config, self.delay = config, delay

    def process(
        self, element: tuple[str, Counts], held: Any = beam.DoFn.WindowParam
    ) -> Iterator[WindowResult]:
        segment, counts = element
        window = ALL_TIME
        if not isinstance(held, GlobalWindow):
            window = Window(int(held.start) - self.delay, int(held.end) - self.delay)
        yield judge(window, segment, counts, with_counted_kinds(self.config, counts))


def _as_dict(row: Any) -> Any:
    if hasattr(row, "_asdict"):  # a beam.Row or a named tuple
        return row._asdict()
    if dataclasses.is_dataclass(row) and not isinstance(row, type):
        return dataclasses.asdict(row)
    return dict(row) if isinstance(row, Mapping) else row
