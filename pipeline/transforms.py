"""The Beam transforms that every runner shares, bounded or live."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.transforms import window as windows

from ..monitors.comparing.compare import needs_comparing
from ..monitors.config import Config
from ..monitors.errors import ConfigError
from ..monitors.results import Summary, WindowResult
from ..monitors.store import Store
from ..monitors.windows import Window
from .accounts import KeepAccounts
from .counting.kinds import with_kinds
from .merging import MergeBySource
from .options import LOCAL_RUNNER
from .sharded import CompareSources
from .stages import DEAD_LETTERS, LEDGERS, Count, Gather, Judge, MergeCounts


class MonitorSources(beam.PTransform):
    """Records to one `WindowResult` for each window and segment.

    The input holds dicts, `beam.Row`s, named tuples, or Arrow tables or record batches. Windows
    come from the config's time column, whatever windows the input has. If it is unbounded, an
    element's timestamp says when it arrived, which decides whether it is late.

    The Beam counters `records_read`, `_used`, `_rejected` and `_late` account for every record.
    With `out`, the results and the dead letters are also stored in that folder.
    """

    def __init__(self, config: Config | dict[str, Any], out: str | Path | None = None) -> None:
        super().__init__()
        self.config = with_kinds(Config.model_validate(config), lambda _: None)
        self.out = out

    def expand(self, records: beam.PCollection) -> beam.PCollection:
        streaming = not records.is_bounded
        if streaming and not self.config.window:
            raise ConfigError("an unbounded input needs time and window in the config")
        counted = (
            records
            | "Unwindow" >> beam.WindowInto(windows.GlobalWindows())
            | "Gather" >> beam.ParDo(Gather(self.config, streaming))
            | CountRecords(self.config, streaming)
        )
        results = counted.counts | JudgeCounts(self.config, streaming)
        if self.out:
            store = Store.create(self.out, self.config)
            _ = results | WriteResults(store)
            if streaming:
                _ = (counted.ledgers, counted.dead_letters) | KeepAccounts(store, uuid.uuid4().hex)
            else:
                _ = counted.dead_letters | "KeepUnused" >> beam.Map(store.write_dead_letters)
        return results


class CountOutputs(NamedTuple):
    counts: beam.PCollection
    """`(segment, Counts)`, stamped with the time of their pane."""
    ledgers: beam.PCollection
    dead_letters: beam.PCollection


class CountRecords(beam.PTransform):
    """Batches in the global window to partial counts, ledgers and dead letters."""

    def __init__(self, config: Config, streaming: bool = False) -> None:
        super().__init__()
        self.count = Count(config, _delay(config, streaming))

    def expand(self, batches: beam.PCollection) -> Any:  # Beam warns of any other hint
        outputs = batches | "Count" >> beam.ParDo(self.count).with_outputs(
            LEDGERS, DEAD_LETTERS, main="counts"
        )
        return CountOutputs(outputs.counts, outputs[LEDGERS], outputs[DEAD_LETTERS])


class JudgeCounts(beam.PTransform):
    """Partial counts, stamped with the time of their pane, to window results."""

    def __init__(self, config: Config, streaming: bool = False) -> None:
        super().__init__()
        self.config, self.delay = config, _delay(config, streaming)

    def expand(self, counts: beam.PCollection) -> beam.PCollection:
        config = self.config
        if config.window:
            step = config.every or config.window
            sliding = windows.SlidingWindows(config.window, step, offset=self.delay % step)
            fixed = windows.FixedWindows(config.window, offset=self.delay % step)
            counts |= "Window" >> beam.WindowInto(fixed if step == config.window else sliding)
        if needs_comparing(config):
            counts |= CompareSources(config)
        if type(counts.pipeline.runner).__name__ != LOCAL_RUNNER:  # which has only one worker
            counts |= MergeBySource()
        return (
            counts
            | "Merge" >> beam.CombinePerKey(MergeCounts()).with_input_types(tuple[str, Any])
            | "Judge" >> beam.ParDo(Judge(config, self.delay))
        )


class WriteResults(beam.PTransform):
    """Store window results, and give each window once all of its segments are stored."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return (
            results
            | "Write" >> beam.Map(_write, self.store)
            | "CollectSegments" >> beam.GroupByKey()
            | "Complete" >> beam.Map(_complete, self.store)
        )


def _delay(config: Config, streaming: bool) -> int:
    """On a stream the watermark follows arrivals. Beam's windows lie later than ours by the allowed
    lateness, so that each fires once, just as its last record that is not late has come.
    """
    return config.live.lateness if streaming else 0


def _write(result: WindowResult, store: Store) -> tuple[str, Summary]:
    return result.summary.window.name, store.write_result(result)


def _complete(segments: tuple[str, Iterable[Summary]], store: Store) -> Window:
    window = Window.named(segments[0])
    store.complete(window, segments[1])
    return window
