"""From window results to the store."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

import apache_beam as beam

from ...monitors.results import Summary, WindowResult
from ...monitors.store import Store, as_parquet
from ...monitors.windows import Window


class WriteResults(beam.PTransform):
    """Store window results, and give each window once all of its segments are stored.

    The windows in `spared` are left as they are. If it is a side input, all results wait for it.
    """

    def __init__(self, store: Store, spared: Any = ()) -> None:
        super().__init__()
        self.store, self.spared = store, spared

    def expand(self, results: beam.PCollection) -> beam.PCollection:
        return (
            results
            | "Encode" >> beam.Map(_encode)  # first, so that what waits is ten times smaller
            | "Write" >> beam.FlatMap(_write, self.store, self.spared)
            | "CollectSegments" >> beam.GroupByKey()
            | "Complete" >> beam.Map(_complete, self.store)
        )


def _encode(result: WindowResult) -> tuple[Summary, Any]:
    return result.summary, as_parquet(result.verdicts)


def _write(
    encoded: tuple[Summary, Any], store: Store, spared: Container[Window]
) -> Iterator[tuple[str, Summary]]:
    summary, parquet = encoded
    if summary.window not in spared:
        yield summary.window.name, store.write_verdicts(summary, parquet)


def _complete(segments: tuple[str, Iterable[Summary]], store: Store) -> Window:
    window = Window.named(segments[0])
    store.complete(window, segments[1])
    return window
