"""The Beam job that judges closed windows, with the transforms of `scan`."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms.window import FixedWindows, IntervalWindow
from apache_beam.utils.windowed_value import WindowedValue

from ...monitors.counting.counts import merge, split
from ...monitors.folder import Folder
from ...monitors.store import Store
from ...monitors.windows import Window
from ..counting.limits import count_sources, pool_segments, segments_to_judge
from ..transforms.judge import JudgeBundle
from ..transforms.write import WriteResults
from . import checkpoint
from .open_counts import between


def judge_windows(windows: Sequence[Window], store: Store, options: PipelineOptions) -> None:
    """Store the verdicts of these windows, from the counts in the store's checkpoint."""
    pipeline = beam.Pipeline(options=options)
    _ = (
        pipeline
        | "Start" >> beam.Impulse()
        | "UseIntervals" >> beam.WindowInto(FixedWindows(1))  # the next step says which
        | "ReadCounts" >> beam.FlatMap(_read_counts, store.folder.location, windows)
        | "Judge" >> beam.ParDo(JudgeBundle(store.config))
        | WriteResults(store)
    )
    pipeline.run().wait_until_finish()


def _read_counts(_impulse: bytes, location: str, windows: Sequence[Window]) -> Iterator[Any]:
    """`(segment, Counts)` in each window. Beam would also assign those that are still open."""
    saved = checkpoint.load(Folder(location))
    assert saved
    assert saved.counts
    counts = saved.counts.filter(between(saved.counts, windows[0].start, windows[-1].end))
    del saved
    panes = {pane: table for (pane,), table in split(counts, ["pane"])}
    starts = sorted(panes)
    for window in windows:
        inside = starts[bisect_left(starts, window.start) : bisect_left(starts, window.end)]
        whole = merge(map(panes.__getitem__, inside)) if len(inside) > 1 else panes[inside[0]]
        if len(names := whole["segment"].dictionary) > 1:
            judged = segments_to_judge(names, count_sources(whole, whole["segment"]))
            whole = pool_segments(whole, judged)
        held = [IntervalWindow(window.start, window.end)]
        for (segment,), table in split(whole, ["segment"]):
            yield WindowedValue((segment, table), window.start, held)
