"""From batches to partial counts."""

import logging
import uuid
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from ...monitors.config import Config
from ...monitors.counts.table import Counts, RunningTotal
from ...monitors.ledger import Ledger
from ..io.batch import Batch
from ..limits import MAX_ROWS_HELD, Quota
from ..records.count import Counted, by_slice, check_groups, count_batch, count_records
from ..records.interpret import interpret
from .coders import BatchCoder
from .segments import by_bucket
from .windowing import window_delay

progress = logging.getLogger("sourcesieve.progress")

_LEDGERS, _DEAD_LETTERS = "ledgers", "dead_letters"
_WINDOWS_WITH_QUOTAS = 64  # in a replay, a worker's partitions may be in different windows

beam.coders.registry.register_coder(Batch, BatchCoder)


class CountOutputs(NamedTuple):
    counts: beam.PCollection
    """`(segment, Counts)`, stamped with the start of their slice plus the `window_delay`.

    A stream with segments has their buckets in their place.
    """
    ledgers: beam.PCollection
    dead_letters: beam.PCollection


class CountRecords(beam.PTransform):
    """Batches in the global window to a `Counted` for each."""

    def __init__(self, config: Config, streaming: bool = False) -> None:
        super().__init__()
        self.config, self.streaming = config, streaming

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        if self.streaming:
            return batches | "Count" >> beam.Map(_count_within_quota, self.config, uuid.uuid4().hex)
        return batches | "Count" >> beam.Map(count_batch, self.config)


class AddUpCounts(beam.PTransform):
    """Each bundle's `Counted` to partial counts, ledgers and dead letters."""

    def __init__(self, config: Config, streaming: bool = False) -> None:
        super().__init__()
        self.add_up = (_AddUpStream if streaming else _AddUp)(config)

    def expand(self, counted: beam.PCollection) -> Any:  # Beam warns of any other hint
        outputs = counted | "AddUp" >> beam.ParDo(self.add_up).with_outputs(
            _LEDGERS, _DEAD_LETTERS, main="counts"
        )
        return CountOutputs(outputs.counts, outputs[_LEDGERS], outputs[_DEAD_LETTERS])


def with_progress(parts: Iterable[Any]) -> Iterator[Any]:
    """Pass on things that have a `ledger`, and say how many records those have read."""
    records = 0
    for part in parts:
        records += part.ledger.read
        progress.info(f"Read {records:,} records")
        yield part
    progress.info(f"Judging {records:,} records")


def report_records(ledger: Ledger) -> None:
    """Add to Beam's counters."""
    outcomes = {"used": ledger.used, "rejected": ledger.total_rejected, "late": ledger.late}
    for outcome, records in {"read": ledger.read, **outcomes}.items():
        Metrics.counter("sourcesieve", f"records_{outcome}").inc(records)


class _AddUp(beam.DoFn):
    def __init__(self, config: Config) -> None:
        self.config = config

    def start_bundle(self) -> None:
        self.held = RunningTotal()

    def process(self, counted: Counted) -> Iterator[Any]:
        report_records(counted.ledger)
        yield beam.pvalue.TaggedOutput(_LEDGERS, counted.ledger)
        if len(counted.dead_letters):
            yield beam.pvalue.TaggedOutput(_DEAD_LETTERS, counted.dead_letters)
        for table in counted.counts:
            self.held.add(table)
            if len(self.held.tables) == 1:  # the first or just merged, so a refusal comes early
                self.checked_total()
        if self.held.rows > MAX_ROWS_HELD and len(self.held.total()) > MAX_ROWS_HELD // 2:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        if self.held.rows:
            counts, self.held = self.checked_total(), RunningTotal()
            for stamp, key, table in self.pieces(counts):
                yield GlobalWindows.windowed_value((key, table), stamp)

    def checked_total(self) -> Counts:
        check_groups(self.held.total(), self.config)
        return self.held.total()

    def pieces(self, counts: Counts) -> Iterator[tuple[int, str, Counts]]:
        return by_slice(counts)


class _AddUpStream(_AddUp):
    """Never raises at a limit, since the runner would only try the bundle again, for ever."""

    def checked_total(self) -> Counts:
        return self.held.total()

    def pieces(self, counts: Counts) -> Iterator[tuple[int, str, Counts]]:
        for time_slice, key, table in (by_bucket if self.config.segment else by_slice)(counts):
            yield time_slice + window_delay(self.config, streaming=True), key, table


def _count_within_quota(
    batch: Batch, config: Config, job: str, arrived: Any = beam.DoFn.TimestampParam
) -> Counted:
    quota = _quota(job, int(arrived) // config.length)
    counted = count_records(quota.admit(interpret(batch, config)), config)
    for table in counted.counts:
        quota.charge(table)
    return counted


@lru_cache(_WINDOWS_WITH_QUOTAS)
def _quota(_job: str, _window: int) -> Quota:
    """One for all instances of the DoFn in a process, since a runner may make many."""
    return Quota()
