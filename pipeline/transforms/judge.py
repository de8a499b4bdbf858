"""From partial counts to window results."""

import logging
from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from ...monitors.compare.steps import needs_comparing
from ...monitors.config import Config
from ...monitors.counts.limits import most_sources
from ...monitors.counts.table import Counts, RunningTotal
from ...monitors.judge.items import has_items
from ...monitors.results import WindowResult
from ..parallel import judge_all, judge_compared
from ..records.count import check_sources
from .compare import CompareSources
from .items import JudgeItems
from .job import Job
from .merge import MAX_TABLE_BYTES, MergeBySource, MergeCounts, table_limit
from .pieces import CombinePerKey
from .segments import PoolSegments
from .windowing import window_of

progress = logging.getLogger("sourcesieve.progress")

_MAX_ROWS_WAITING = 8_000_000  # about 250 MB of counts
_WITH_ROOM = MAX_TABLE_BYTES * 3 // 4  # for shards that come out uneven
_ROWS_OF_OVERHEAD = 500  # the objects of a table take as much memory as this many rows


class JudgeCounts(beam.PTransform):
    """Windowed partial counts to one result for each window and segment."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job

    def expand(self, counts: beam.PCollection) -> beam.PCollection:
        config, streaming, sharded = self.job.config, self.job.streaming, self.job.sharded
        if streaming and config.segment:
            counts |= PoolSegments()
        partials = counts
        if sharded:
            if needs_comparing(config):
                counts |= CompareSources(config, table_limit(_WITH_ROOM) if streaming else None)
            trimmed = streaming and needs_comparing(config)
            counts |= MergeBySource(MAX_TABLE_BYTES if streaming else None, trimmed)
            counts |= "DropShard" >> beam.MapTuple(lambda key, table: (key[0], table))
        bounded = beam.CombinePerKey(_MergeWithinLimit(config)).with_input_types(tuple[str, Any])
        results = (
            counts
            | "Merge" >> (CombinePerKey(MergeCounts()) if streaming else bounded)
            | "Judge" >> beam.ParDo((_Judge if sharded else JudgeBundle)(self.job))
        )
        if not (sharded and has_items(config)):
            return results
        return (results, partials) | JudgeItems(config)


class _MergeWithinLimit(MergeCounts):
    """Counts the sources as soon as there may be too many, long before the input ends."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def add_input(self, held: RunningTotal, counts: Counts) -> RunningTotal:
        held.add(counts)
        most, names = most_sources(self.config), (t["source"].dictionary for t in held.tables)
        if held.rows > most and sum(map(len, names)) > most:
            check_sources(held.total(), self.config)
        return held

    def extract_output(self, held: RunningTotal) -> Counts:
        check_sources(held.total(), self.config)
        return held.total()


class _Judge(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self.job = job

    def process(
        self, element: tuple[str, Counts], held: Any = beam.DoFn.WindowParam
    ) -> Iterator[WindowResult]:
        config = self.job.decided()
        yield judge_compared(window_of(held, self.job.delay), *element, config)


class JudgeBundle(beam.DoFn):
    """Lets windows wait for others of their bundle, so that they can be judged side by side."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def start_bundle(self) -> None:
        self.waiting: list[Any] = []
        self.rows = 0

    def process(
        self, element: tuple[str, Counts], whole: Any = beam.DoFn.WindowedValueParam
    ) -> Iterator[Any]:
        self.waiting.append(whole)
        self.rows += len(element[1]) + _ROWS_OF_OVERHEAD
        if self.rows > _MAX_ROWS_WAITING:
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[Any]:
        waiting = self.waiting
        self.start_bundle()
        groups = [
            (window_of(w.windows[0], self.job.delay), w.value[0], w.value[1]) for w in waiting
        ]
        results = judge_all(groups, self.job.decided())
        for whole, result in zip(waiting, results, strict=True):
            progress.info(f"Judged {result.summary.window}")
            yield whole.with_value(result)
