"""The Beam job that judges closed windows, with the transforms of `scan`."""

import logging
import uuid
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
from apache_beam.transforms.window import FixedWindows, IntervalWindow
from apache_beam.utils.windowed_value import WindowedValue

from ...monitors.counts.table import Counts, merge, split
from ...monitors.errors import SourcesieveError
from ...monitors.store import Store
from ...monitors.store.count_files import records_in_table
from ...monitors.windows import Window
from ..limits import count_sources, pool_segments, segments_to_judge
from ..transforms.job import Job
from ..transforms.judge import JudgeBundle
from ..transforms.remember import Remember
from ..windows import slices_within
from .closed_counts import read_slice
from .open_counts import between

log = logging.getLogger("sourcesieve.watch")


_open: dict[str, dict[int, Counts]] = {}
"""The open slices of each running job. The runner works in this process, and would copy them."""


def judge_windows(
    windows: Sequence[Window],
    counts: Counts | None,
    closed: Mapping[int, str],
    store: Store,
    options: PipelineOptions,
) -> None:
    """Store their verdicts, from the open `counts` and those in the `closed` files."""
    files = {start: closed[start] for start in slices_within(closed, windows)}
    name = uuid.uuid4().hex
    options.view_as(DirectOptions).direct_running_mode = "in_memory"
    pipeline, job = beam.Pipeline(options=options), Job(store.config, store, follows_log=True)
    _ = (
        pipeline
        | "Start" >> beam.Create([name])
        | "UseIntervals" >> beam.WindowInto(FixedWindows(1))  # the next step says which
        | "ReadCounts" >> beam.FlatMap(_read_counts, windows, files, store)
        | "Judge" >> beam.ParDo(JudgeBundle(job))
        | Remember(job)
    )
    if counts is not None:
        counts = counts.filter(between(counts, windows[0].start, windows[-1].end))
    _open[name] = {} if counts is None else {at: own for (at,), own in split(counts, ["slice"])}
    try:
        pipeline.run().wait_until_finish()
    finally:
        del _open[name]


def _read_counts(
    name: str, windows: Sequence[Window], files: Mapping[int, str], store: Store
) -> Iterator[Any]:
    """`(segment, Counts)` in each window. Beam would also assign those that are still open."""
    slices = _open[name]
    starts = sorted({*slices, *files})
    slices_in_a_window = store.config.length // store.config.time_slice
    closed = lru_cache(slices_in_a_window)(partial(read_slice, store.folder, files))
    for window in windows:
        inside = starts[bisect_left(starts, window.start) : bisect_left(starts, window.end)]
        found = (table for start in inside for table in (slices.get(start), closed(start)))
        tables = [table for table in found if table is not None]
        if not tables or _holds_more(store, window, tables):
            continue
        whole = merge(tables) if len(tables) > 1 else tables[0]
        if len(names := whole["segment"].dictionary) > 1:
            judged = segments_to_judge(names, count_sources(whole, whole["segment"]))
            whole = pool_segments(whole, judged)
        held = [IntervalWindow(window.start, window.end)]
        for (segment,), table in split(whole, ["segment"]):
            yield WindowedValue((segment, table), window.start, held)


def _holds_more(store: Store, window: Window, tables: Sequence[Counts]) -> bool:
    """Whether the stored window has records whose counts are lost, or were never here."""
    try:
        stored = sum(summary.records for summary in store.summaries(window))
    except SourcesieveError:
        return False
    if more := stored > sum(records_in_table(table, store.config) for table in tables):
        log.warning(f"{window} is left as stored, since it holds more records than are at hand")
    return more
