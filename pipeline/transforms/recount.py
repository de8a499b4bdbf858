"""Correcting a stream's record counts by what its windows turned out to hold.

A record is counted as used when it is read. It may still miss its window: the runner drops what
comes behind the watermark, a table is trimmed at its limit, and a stored window is never replaced.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.coders import PickleCoder
from apache_beam.transforms import userstate
from apache_beam.transforms.window import FixedWindows, GlobalWindows, TimestampedValue

from ...monitors.config import Config
from ...monitors.counts.coded import codes
from ...monitors.ledger import Ledger, add_ledgers
from ...monitors.results import WindowResult
from ...monitors.store.store import DamagedError
from ...monitors.windows import Window
from ..limits import CROWDED_OUT, taken_back
from ..records.count import Counted
from ..records.interpret import LATE
from .count import report_records
from .job import Job
from .pieces import CombinePerKey
from .remember import last_instant

_Tally = tuple[int, Counter[str]]
"""The end of a window, and how many of its records were `read`, `on_time` or `judged`."""


class Recount(beam.PTransform):
    """From `(Counted, WindowResult)` to ledgers that take back what was counted as used."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def expand(self, inputs: Any) -> beam.PCollection:
        (counted, results), job = inputs, self.job
        step, keyed = job.config.step, tuple[int, Any]
        sizes = counted | "Sizes" >> beam.FlatMap(_sizes, job).with_output_types(tuple[int, int])
        on_time = (
            sizes
            | "Window"
            >> beam.WindowInto(FixedWindows(step, (job.config.length + job.delay) % step))
            | "DropLate" >> CombinePerKey(sum)
        )
        judged = results | "SizeOfResult" >> beam.FlatMap(_size_of_result, job.config)
        tallies = [
            pairs
            | f"Unwindow {stage}" >> beam.WindowInto(GlobalWindows())
            | f"Tally {stage}" >> beam.Map(_tally, stage).with_output_types(keyed)
            for stage, pairs in {"read": sizes, "on_time": on_time, "judged": judged}.items()
        ]
        return tallies | beam.Flatten() | "Compare" >> beam.ParDo(_Compare(job))


def _stride(config: Config) -> int:
    """Seconds from one window that is recounted to the next.

    Sliding windows in between are passed over, so that no record is taken back twice.
    """
    return math.ceil(config.length / config.step) * config.step


def _sizes(counted: Counted, job: Job) -> Iterator[TimestampedValue]:
    stride, length = _stride(job.config), job.config.length
    for table in counted.counts[:1]:
        slices = table["slice"].dictionary.to_numpy()
        records = np.bincount(codes(table["slice"]), table["count"].to_numpy(), len(slices))
        for start, size in zip(slices.tolist(), records.tolist(), strict=True):
            if start < (end := start // stride * stride + length):
                yield TimestampedValue((end, int(size)), last_instant(end, job.delay))


def _size_of_result(result: WindowResult, config: Config) -> Iterator[tuple[int, int]]:
    if (window := result.summary.window).start % _stride(config) == 0:
        yield window.end, result.summary.records


def _tally(size: tuple[int, int], stage: str) -> _Tally:
    end, records = size
    return end, Counter({stage: records})


def _add(tallies: Iterable[Counter[str]]) -> Counter[str]:
    return sum(tallies, Counter())


class _Compare(beam.DoFn):
    """A record that comes after its window's timer has fired sets it again."""

    TALLY = userstate.CombiningValueStateSpec("tally", PickleCoder(), _add)
    CLOSED = userstate.TimerSpec("closed", userstate.TimeDomain.WATERMARK)

    def __init__(self, job: Job) -> None:
        self.job = job

    def process(
        self,
        element: _Tally,
        tally: Any = beam.DoFn.StateParam(TALLY),
        closed: Any = beam.DoFn.TimerParam(CLOSED),
    ) -> None:
        tally.add(element[1])
        closed.set(element[0] + self.job.delay)  # just after the timestamp of its results

    @userstate.on_timer(CLOSED)
    def compare(
        self, end: Any = beam.DoFn.KeyParam, tally: Any = beam.DoFn.StateParam(TALLY)
    ) -> Iterator[Ledger]:
        window, records = Window(end - self.job.config.length, end), tally.read()
        tally.clear()
        kept = records["judged"]
        if store := self.job.store_that_keeps(window):
            with suppress(DamagedError):  # or the runner would try again for ever
                kept = min(kept, sum(summary.records for summary in store.summaries(window)))
        if (missing := records["read"] - kept) > 0:
            trimmed = min(max(records["on_time"] - records["judged"], 0), missing)
            reasons, example = {CROWDED_OUT: trimmed, LATE: missing - trimmed}, f"those of {window}"
            ledger = add_ledgers(taken_back(n, why, example) for why, n in reasons.items() if n)
            report_records(ledger)
            yield ledger
