"""The Beam job that judges closed windows, with the transforms of `scan`."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms import window as beam_windows

from ...monitors.folder import Folder
from ...monitors.store import Store
from ...monitors.windows import Window
from ..transforms.judge import JudgeCounts
from ..transforms.write import WriteResults
from . import checkpoint
from .open_counts import counts_by_segment


def judge_windows(windows: Sequence[Window], store: Store, options: PipelineOptions) -> None:
    """Store the verdicts of these windows, from the counts in the store's checkpoint."""
    pipeline = beam.Pipeline(options=options)
    _ = (
        pipeline
        | "Start" >> beam.Impulse()
        | "ReadCounts" >> beam.FlatMap(_read, store.folder.location, windows)
        | "Window" >> beam.WindowInto(_StartingAtStamp(windows[0].end - windows[0].start))
        # Left to assign windows itself, it would also judge the sliding ones that are still open.
        | JudgeCounts(store.config.model_copy(update={"window": None}))
        | WriteResults(store)
    )
    pipeline.run().wait_until_finish()


def _read(_impulse: bytes, location: str, windows: Sequence[Window]) -> Iterator[Any]:
    saved = checkpoint.load(Folder(location))
    assert saved
    for window, segment, counts in counts_by_segment(saved.counts, windows):
        yield beam_windows.TimestampedValue((segment, counts), window.start)


class _StartingAtStamp(beam_windows.NonMergingWindowFn):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds

    def assign(self, context: Any) -> list[Any]:
        return [beam_windows.IntervalWindow(context.timestamp, context.timestamp + self.seconds)]

    def get_window_coder(self) -> Any:
        return beam.coders.coders.IntervalWindowCoder()
